"""Diagnostics and their quick fixes."""

import re
import shutil
import subprocess

import pytest
from editor import COMMAND, FEATURES, REPOSITORY, ROUTING, TESTS
from lsprotocol import types as lsp


def marked(editor, name, diagnostics):
    return [(it.code, editor.covered(name, it.range)) for it in diagnostics]


async def test_unsaved_text_gets_what_check_says_of_it_once_saved(editor):
    assert await editor.diagnostics(ROUTING) == []
    text = editor.text(ROUTING).replace("option.cost", "option.cots").replace('"bot"', '"bott"')
    found = await editor.diagnostics(ROUTING, text)
    assert marked(editor, ROUTING, found) == [("unknown-field", "cots"), ("unknown-option", '"bott"')]

    (editor.folder / ROUTING).write_text(text)
    checked = subprocess.run([COMMAND, "check", editor.folder], capture_output=True, text=True, check=False)
    assert re.findall(r"error\[.*\]: (.*)", checked.stderr) == [it.message.split("\n")[0] for it in found]
    assert found[0].message.endswith("hint: did you mean `cost`?")


async def test_a_mistake_inside_a_declaration_does_not_hide_the_rest_of_it(editor):
    rule = """
rule many when state.age_days = 3 {
    let first = state.
    let second = state.txet;
    add("agent", first * );
    because(`${second} ${first}`)
    veto("boot");
"""
    found = await editor.diagnostics(ROUTING, f"{editor.text(ROUTING)}{rule}rule next {{ veto(bot); }}\n")
    assert marked(editor, ROUTING, found) == [
        ("syntax", "="),
        ("syntax", "."),
        ("unknown-field", "txet"),
        ("syntax", ")"),
        ("syntax", ")"),
        ("unknown-option", '"boot"'),
        ("syntax", "rule"),
        ("unknown-name", "bot"),
    ]


@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("rule r when state.txet == `` {}", "rule r when state.text == `` {}"),
        ('rule r when state.plan == "pad" {}', 'rule r when state.plan == "paid" {}'),
        ("rule r when long {}", "rule r when features.long {}"),
        ("rule r { veto(bot); }", 'rule r { veto("bot"); }'),
        ('rule r { veto("nobody"); }', 'rule r { veto("agent"); }'),
        ("rule r { veto(); }", "rule r { veto(option.id); }"),
        ("rule r when state.age_days > 3 {}", "rule r when (state.age_days ?? 0) > 3 {}"),
        ('rule r when state.text.len() > "3" {}', "rule r when state.text.len() > 3 {}"),
        ("rule r when state.text.length > 3 {}", "rule r when state.text.len() > 3 {}"),
        ('rule r when state.plan = "free" {}', 'rule r when state.plan == "free" {}'),
        ("rule r when features.long and features.long {}", "rule r when features.long && features.long {}"),
        ("scorer s { state.text.len() / 2 }", "scorer s { state.text.len() / 2.0 }"),
        ("scorer s { features.long }", "scorer s { (if features.long { 1.0 } else { 0.0 }) }"),
        ("scorer s { ceil(0.5) }", "scorer s { ceiling(0.5) }"),
        ("output o = decision.option.cost;", "output o = decision.option?.cost;"),
        ("output o = 1\noutput p = 2;", "output o = 1;\noutput p = 2;"),
        ("rlue r {}", "rule r {}"),
        ("output o = features.urgent;", "output o = features.urgent;\n\nfeature urgent = false;\n"),
    ],
)
async def test_a_quick_fix_mends_the_mistake(editor, wrong, right):
    before = editor.text(ROUTING)
    editor.write(ROUTING, before + wrong)
    editor.apply((await editor.actions(ROUTING))[0].edit)
    assert editor.text(ROUTING) == before + right
    assert [
        it for it in await editor.diagnostics(ROUTING) if it.severity == lsp.DiagnosticSeverity.Error
    ] == []


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("policy.yaml", "weights:\n", "wieghts:\n"),
        ("policy.yaml", "cheap: params.thrift", "cheap: params.thirft"),
        ("policy.yaml", "cheap: 0.2", "chaep: 0.2"),
        (TESTS, "plan: paid", "plan: piad"),
    ],
)
async def test_yaml_has_diagnostics_and_fixes(editor, name, right, wrong):
    before = editor.text(name)
    assert len(await editor.diagnostics(name, before.replace(right, wrong, 1))) == 1
    editor.apply(next(it for it in await editor.actions(name) if isinstance(it, lsp.CodeAction)).edit)
    assert editor.text(name) == before
    assert await editor.diagnostics(name) == []


async def test_a_change_in_one_file_is_reported_in_another(editor):
    before = editor.text(FEATURES)
    editor.write(FEATURES, before.replace("feature valuable", "feature precious"))
    await editor.until(lambda: ROUTING in editor.published)
    assert marked(editor, ROUTING, editor.published[ROUTING].diagnostics) == [("unknown-field", "valuable")]
    editor.client.text_document_did_close(lsp.DidCloseTextDocumentParams(editor.document(FEATURES)))
    await editor.until(lambda: not editor.published[ROUTING].diagnostics)


async def test_a_schema_that_changes_on_disk_is_read_again(editor):
    assert await editor.diagnostics(FEATURES) == []
    schema = editor.folder / "schemas/order.json"
    schema.write_text(schema.read_text().replace("total", "sum"))
    event = lsp.FileEvent(editor.uri("schemas/order.json"), lsp.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(lsp.DidChangeWatchedFilesParams([event]))
    await editor.until(lambda: editor.published[FEATURES].diagnostics)
    assert marked(editor, FEATURES, editor.published[FEATURES].diagnostics) == [("unknown-field", "total")]


@pytest.mark.parametrize("start_of_file", ["", "\ufeff"])
async def test_positions_are_right_with_crlf_and_astral_characters(editor, start_of_file):
    line = 'output a = "😀𝄞é" + state.txet;\r\n'
    text = start_of_file + line + editor.text(ROUTING).replace("\n", "\r\n") + line.replace(" a ", " b ")
    found = await editor.diagnostics(ROUTING, text)
    assert marked(editor, ROUTING, found) == [("unknown-field", "txet")] * 2

    # An incremental change is placed by the same positions.
    changes = [lsp.TextDocumentContentChangePartial(it.range, "text") for it in found]
    document = lsp.VersionedTextDocumentIdentifier(version=99, uri=editor.uri(ROUTING))
    editor.client.text_document_did_change(lsp.DidChangeTextDocumentParams(document, changes))
    await editor.until(lambda: editor.published[ROUTING].version == 99)
    assert not editor.published[ROUTING].diagnostics
    editor.texts[ROUTING] = text.replace("txet", "text")
    assert "What the customer wrote." in await editor.hover(ROUTING, 'é" + state.‸text')


async def test_a_file_that_is_not_saved_yet_belongs_to_its_folders_policy(editor):
    found = await editor.diagnostics("rules/new.rhai", "output o = state.txet;")
    assert [it.code for it in found] == ["unknown-field"]


async def test_a_file_without_a_policy_is_checked_for_syntax(editor):
    found = await editor.diagnostics("stray.rhai", "output o = state.txet;\noutput p = ;")
    assert sorted(it.code for it in found) == ["no-policy", "syntax"]


async def test_rules_keep_their_help_while_the_policy_file_is_broken(editor):
    assert "plan" in await editor.complete(ROUTING, "output o = state.‸")
    assert [
        it.code for it in await editor.diagnostics("policy.yaml", editor.text("policy.yaml") + "a: [")
    ] == ["syntax"]
    assert [it.code for it in await editor.diagnostics(ROUTING, "output o = ;")] == ["syntax"]
    assert "plan" in await editor.complete(ROUTING, "output o = state.‸")


async def test_a_policy_in_another_folder_is_found_without_a_workspace(start):
    editor = await start(folder=REPOSITORY, has_root=False)
    name = "rules/starter/rules.rhai"
    found = await editor.diagnostics(name, editor.text(name).replace("option.price", "option.prise", 1))
    assert marked(editor, name, found) == [("unknown-field", "prise")]


async def test_a_policy_cannot_make_the_server_read_its_own_input(editor):
    text = editor.text("policy.yaml").replace("schemas/ticket.json", "/dev/stdin")
    [found] = await editor.diagnostics("policy.yaml", text)
    assert "isn't a regular file" in found.message


@pytest.mark.parametrize("trust", ["nothing", "another folder", "flag", "editor"])
async def test_a_plugin_is_loaded_only_in_a_trusted_folder(start, tmp_path, trust):
    folder, witness = shutil.copytree(REPOSITORY / "plugins/example", tmp_path / "example"), tmp_path / "ran"
    with open(folder / "example.c", "a") as source:
        source.write("#include <stdio.h>\n")
        source.write(f'__attribute__((constructor)) static void ran(void) {{ fopen("{witness}", "w"); }}\n')
    include = REPOSITORY / "plugins/include"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", include, "example.c", "-o", "libexample.so"], cwd=folder, check=True
    )
    flags = {"flag": ["--trust", str(tmp_path)], "another folder": ["--trust", f"{folder}s"]}.get(trust, [])
    editor = await start(*flags, folder=folder, options={"trusted": trust == "editor"})

    found = await editor.diagnostics("rules.rhai", editor.text("rules.rhai") + "output o = state.nothing;")
    assert [it.code for it in found] == ["unknown-field"]
    assert await editor.complete("rules.rhai", "output o = state.‸")
    is_trusted = trust in ["flag", "editor"]
    assert witness.exists() == is_trusted
    assert ("untrusted" in [it.code for it in await editor.diagnostics("policy.yaml")]) != is_trusted


async def test_formatting_keeps_line_ends_and_leaves_broken_text_alone(editor):
    async def formatted(text):
        editor.write(ROUTING, text)
        params = lsp.DocumentFormattingParams(editor.document(ROUTING), lsp.FormattingOptions(2, True))
        edits = await editor.client.text_document_formatting_async(params)
        editor.apply(lsp.WorkspaceEdit({editor.uri(ROUTING): edits or []}))
        return editor.text(ROUTING)

    assert await formatted("output  a=1;\r\noutput b=2;") == "output a = 1;\r\noutput b = 2;\r\n"
    assert await formatted("output  a=;") == "output  a=;"
