"""Text that is being typed gets an answer to every request."""

import asyncio
import random

import pytest
from editor import CURSOR, FEATURES, ROUTING, TESTS
from lsprotocol import types as lsp


async def ask_everything(editor, name, text):
    place, client = editor.type(name, text), editor.client
    answers = await asyncio.gather(
        client.text_document_completion_async(lsp.CompletionParams(**place)),
        client.text_document_hover_async(lsp.HoverParams(**place)),
        client.text_document_definition_async(lsp.DefinitionParams(**place)),
        client.text_document_document_symbol_async(lsp.DocumentSymbolParams(place["text_document"])),
    )
    return any(answers)


@pytest.mark.parametrize(("name", "step"), [(ROUTING, 1), ("policy.yaml", 5), (TESTS, 3)])
async def test_prefixes_get_an_answer(editor, name, step):
    text = editor.text(name)
    answered = [await ask_everything(editor, name, text[:end] + CURSOR) for end in range(0, len(text), step)]
    assert sum(answered) > len(answered) / 3
    assert await editor.diagnostics(name, text) == []


async def test_random_edits_get_an_answer(editor):
    draw, pieces = (
        random.Random(1),
        [*"(){}[]`\"'.,;|#\\\n\r😀", "${", "/*", "//", "?.", " if ", " switch ", "\nrule "],
    )
    for _ in range(100):
        name = draw.choice([ROUTING, FEATURES])
        text = whole = (editor.folder / name).read_text()
        for piece in [*draw.choices(pieces, k=3), CURSOR]:
            at = draw.randrange(len(text))
            text = text[:at] + piece + text[at + (piece != CURSOR) * draw.randrange(3) :]
        await ask_everything(editor, name, text)
        editor.write(name, whole)
    assert await editor.diagnostics(ROUTING) == []
