"""A stand-in for an editor, over a real client of the protocol."""

import asyncio
import os
import re
from pathlib import Path

from lsprotocol import types as lsp
from pygls.uris import from_fs_path, to_fs_path
from pytest_lsp import client_capabilities, make_test_lsp_client

REPOSITORY = Path(__file__).parents[2]
COMMAND = os.environ.get("OUTWEIGH_COMMAND", str(REPOSITORY / "target/debug/outweigh"))
CURSOR = "‸"
ROUTING, FEATURES, TESTS = "rules/routing.rhai", "rules/features.rhai", "tests/routing.yaml"


def position(text, offset):
    lines = re.split("\r\n|\n", text[:offset])
    return lsp.Position(len(lines) - 1, len(lines[-1].encode("utf-16-le")) // 2)


def offset(text, at):
    lines = re.findall("[^\n]*\n|[^\n]*$", text)
    start = "".join(lines[: at.line])
    return len(start) + len(lines[at.line].encode("utf-16-le")[: 2 * at.character].decode("utf-16-le"))


def edited(text, edits):
    for edit in sorted(edits, key=lambda it: it.range.start, reverse=True):
        text = text[: offset(text, edit.range.start)] + edit.new_text + text[offset(text, edit.range.end) :]
    return text


class Editor:
    def __init__(self, folder):
        self.folder, self.texts, self.versions = folder, {}, {}
        self.published, self.refreshes = {}, 0
        self.client = make_test_lsp_client()
        features = self.client.protocol.fm.features

        def publish(params):
            self.published[self.name(params.uri)] = params

        def refresh(_):
            self.refreshes += 1

        features[lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS] = publish
        features[lsp.WORKSPACE_INLAY_HINT_REFRESH] = refresh
        features[lsp.WORKSPACE_CODE_LENS_REFRESH] = features[lsp.CLIENT_REGISTER_CAPABILITY] = lambda _: None

    async def start(self, *flags, options=None, has_root=True):
        await self.client.start_io(COMMAND, "lsp", *flags)
        params = lsp.InitializeParams(
            capabilities=client_capabilities("neovim"),
            root_uri=self.uri("") if has_root else None,
            initialization_options=options,
        )
        await self.client.initialize_session(params)

    async def stop(self):
        await self.client.shutdown_session()
        await self.client.stop()
        assert not [it for it in self.client.messages if "fault of its own" in it.message]

    def uri(self, name):
        return from_fs_path(str(self.folder / name))

    def name(self, uri):
        return os.path.relpath(to_fs_path(uri), self.folder)

    def document(self, name):
        return lsp.TextDocumentIdentifier(self.uri(name))

    def text(self, name):
        return self.texts[name] if name in self.texts else (self.folder / name).read_bytes().decode()

    def write(self, name, text=None):
        """Opens a file, or changes its text without saving it."""
        text = self.text(name) if text is None else text
        version = self.versions[name] = self.versions.get(name, 0) + 1
        if name in self.texts:
            document = lsp.VersionedTextDocumentIdentifier(version=version, uri=self.uri(name))
            change = lsp.TextDocumentContentChangeWholeDocument(text)
            self.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, [change]))
        else:
            document = lsp.TextDocumentItem(self.uri(name), Path(name).suffix[1:], version, text)
            self.client.text_document_did_open(lsp.DidOpenTextDocumentParams(document))
        self.texts[name] = text

    def type(self, name, text):
        """Writes text that has a cursor in it, and returns where that is."""
        self.write(name, text.replace(CURSOR, ""))
        return {"text_document": self.document(name), "position": position(text, text.index(CURSOR))}

    def find(self, name, snippet):
        """Where the cursor is in a snippet of a file."""
        self.write(name)
        at = self.text(name).index(snippet.replace(CURSOR, "")) + snippet.index(CURSOR)
        return {"text_document": self.document(name), "position": position(self.text(name), at)}

    def covered(self, name, span):
        text = self.text(name)
        return text[offset(text, span.start) : offset(text, span.end)]

    def whole(self, name):
        return lsp.Range(lsp.Position(0, 0), position(self.text(name), len(self.text(name))))

    async def until(self, holds):
        async with asyncio.timeout(60):
            while not holds():
                await asyncio.sleep(0.005)

    async def diagnostics(self, name, text=None):
        self.write(name, text)
        await self.until(
            lambda: name in self.published and self.published[name].version == self.versions[name]
        )
        return list(self.published[name].diagnostics)

    async def actions(self, name, span=None):
        context = lsp.CodeActionContext([])
        params = lsp.CodeActionParams(self.document(name), span or self.whole(name), context)
        return await self.client.text_document_code_action_async(params)

    async def complete(self, name, text):
        items = await self.client.text_document_completion_async(
            lsp.CompletionParams(**self.type(name, text))
        )
        return {item.label: item for item in items or []}

    async def hover(self, name, snippet):
        hover = await self.client.text_document_hover_async(lsp.HoverParams(**self.find(name, snippet)))
        return hover and hover.contents.value

    def places(self, locations):
        """Each location as its file, its line from 1, and its text."""
        named = [(self.name(it.uri), it.range) for it in locations or []]
        return [(name, span.start.line + 1, self.covered(name, span)) for name, span in named]

    def apply(self, edit):
        for uri, edits in edit.changes.items():
            self.write(self.name(uri), edited(self.text(self.name(uri)), edits))

    async def execute(self, command, *arguments):
        return await self.client.workspace_execute_command_async(
            lsp.ExecuteCommandParams(command, list(arguments))
        )
