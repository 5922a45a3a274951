"""Hover, definitions, references, the outline and renaming."""

import shutil
import subprocess

import pytest
from editor import COMMAND, FEATURES, REPOSITORY, ROUTING, TESTS
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException


@pytest.mark.parametrize(
    ("name", "snippet", "parts"),
    [
        (FEATURES, "state.‸text", ["state.text: text", "What the customer wrote."]),
        (FEATURES, "order.‸total", ["state.orders[…].total: float", "Dollars, with tax."]),
        (
            FEATURES,
            "params.‸long_text",
            ["integer", "goes to a person", "without a profile: `400`", "night: `900`"],
        ),
        (FEATURES, ".‸sum()", ["sum(array)", "For example"]),
        (FEATURES, "> ‸BIG_SPENDER", ["const BIG_SPENDER: float"]),
        (FEATURES, "= ‸spent(", ["fn spent(orders)"]),
        (ROUTING, "features.lo‸ng", ["feature long: boolean", "takes a while to read"]),
        (ROUTING, "channel.‸waited", ["waited: float\n", "Seconds on hold."]),
        (ROUTING, "option.‸cost", ["float", "expert: `20.0`"]),
        (ROUTING, "let ‸bonus", ["let bonus: float"]),
        (ROUTING, '‸veto("bot")', ["veto(id)", "Rules an option out"]),
        (ROUTING, 'veto("‸bot")', ['option "bot"', '{"cost":0.1}']),
        (ROUTING, "outcome.‸solved", ["boolean", "was satisfied"]),
        ("policy.yaml", "‸weights", ["By scorer"]),
        ("policy.yaml", "features.‸long", ["takes a while to read"]),
        (TESTS, "{‸text: Hello", ["What the customer wrote."]),
    ],
)
async def test_hover(editor, name, snippet, parts):
    text = await editor.hover(name, snippet)
    assert [part for part in parts if part not in text] == [], text


async def test_a_description_is_shown_as_text(editor):
    editor.write(ROUTING, 'output o = state["x-region"];')
    assert r"See \<b>the\</b> !\[map](map.png)." in await editor.hover(ROUTING, "x-‸region")


@pytest.mark.parametrize(
    ("name", "snippet", "expected"),
    [
        (FEATURES, "state.‸text", [("schemas/ticket.json", 4, "text")]),
        (FEATURES, "order.‸total", [("schemas/order.json", 3, "total")]),
        (ROUTING, "channel.‸waited", [("schemas/ticket.json", 20, "waited")]),
        (ROUTING, "outcome.‸solved", [("policy.yaml", 8, "solved")]),
        (
            FEATURES,
            "params.‸long_text",
            [
                ("policy.yaml", 17, "long_text"),
                ("policy.yaml", 36, "long_text"),
                ("schemas/params.yaml", 2, "long_text"),
            ],
        ),
        (ROUTING, 'force("‸expert")', [("policy.yaml", 14, "expert")]),
        (ROUTING, "features.‸valuable", [(FEATURES, 7, "valuable")]),
        (ROUTING, "counters.‸tickets", [(FEATURES, 10, "tickets")]),
        (ROUTING, "+ ‸bonus", [(ROUTING, 4, "bonus")]),
        (FEATURES, "= ‸spent(", [(FEATURES, 3, "spent")]),
        ("policy.yaml", "‸cheap: params", [(ROUTING, 1, "cheap")]),
        ("policy.yaml", "schemas/‸ticket", [("schemas/ticket.json", 1, "")]),
        (TESTS, "[‸long_tickets", [(ROUTING, 3, "long_tickets")]),
    ],
)
async def test_definition(editor, name, snippet, expected):
    found = await editor.client.text_document_definition_async(
        lsp.DefinitionParams(**editor.find(name, snippet))
    )
    assert editor.places(found) == expected


async def test_a_column_and_a_row_of_a_table_of_options_are_definitions(start):
    editor = await start(folder=REPOSITORY)
    place = editor.find("rules/gateway/1-models.rhai", "model.‸input_cost_per_token")
    found = await editor.client.text_document_definition_async(lsp.DefinitionParams(**place))
    assert editor.places(found) == [("config/gateway.models.csv", 1, "input_cost_per_token")]


async def test_references(editor):
    async def references(name, snippet, with_declaration):
        params = lsp.ReferenceParams(
            context=lsp.ReferenceContext(with_declaration), **editor.find(name, snippet)
        )
        return [
            place[:2] for place in editor.places(await editor.client.text_document_references_async(params))
        ]

    uses = [("policy.yaml", 29), (ROUTING, 3), (TESTS, 9)]
    assert await references(FEATURES, "feature ‸long", False) == uses
    assert await references(ROUTING, "features.‸long", True) == sorted([*uses, (FEATURES, 6)])
    assert await references("schemas/ticket.json", '"‸text": {', False) == [
        (FEATURES, 6),
        ("schemas/ticket.json", 11),
        (TESTS, 2),
        (TESTS, 7),
    ]


async def test_the_outline_has_every_declaration_even_a_broken_one(editor):
    editor.write(FEATURES, editor.text(FEATURES) + "counter broken by\nrule unfinished when {\n")
    symbols = await editor.client.text_document_document_symbol_async(
        lsp.DocumentSymbolParams(editor.document(FEATURES))
    )
    assert [editor.covered(FEATURES, it.selection_range) for it in symbols] == [it.name for it in symbols]
    assert [
        it.name for it in symbols
    ] == "BIG_SPENDER spent long valuable plan tickets broken unfinished".split()
    assert symbols[2].detail == "feature: boolean"


async def rename(editor, name, snippet, new_name):
    params = lsp.RenameParams(new_name=new_name, **editor.find(name, snippet))
    return await editor.client.text_document_rename_async(params)


def passes_its_tests(editor, *policies):
    for name, text in editor.texts.items():
        (editor.folder / name).write_text(text)
    for policy in policies:
        tested = subprocess.run(
            [COMMAND, "test", "--states", "0", editor.folder / policy], capture_output=True, check=False
        )
        assert tested.returncode == 0, tested.stderr + tested.stdout


@pytest.mark.parametrize(
    ("name", "snippet", "edits"),
    [
        (ROUTING, "features.‸long", {"policy.yaml": 1, FEATURES: 1, ROUTING: 1, TESTS: 1}),
        (ROUTING, "scorer ‸cheap", {"policy.yaml": 2, ROUTING: 1}),
        (TESTS, "[‸long_tickets", {ROUTING: 1, TESTS: 1}),
        (FEATURES, "params.‸long_text", {"policy.yaml": 2, "schemas/params.yaml": 2, FEATURES: 1, TESTS: 1}),
        ("policy.yaml", "‸thrift: 0.05", {"policy.yaml": 3, "schemas/params.yaml": 2}),
        ("policy.yaml", "free: {‸bonus", {"policy.yaml": 2, "schemas/params.yaml": 2, ROUTING: 1}),
        (ROUTING, "counters.‸tickets", {FEATURES: 1, ROUTING: 1, TESTS: 1}),
        (ROUTING, "let ‸bonus", {ROUTING: 2}),
        (FEATURES, "fn ‸spent", {FEATURES: 2}),
    ],
)
async def test_renaming_changes_every_file(editor, name, snippet, edits):
    edit = await rename(editor, name, snippet, "renamed")
    assert {editor.name(uri): len(each) for uri, each in edit.changes.items()} == edits
    editor.apply(edit)
    passes_its_tests(editor, "policy.yaml")


@pytest.mark.parametrize(
    ("name", "snippet", "new_name", "reason"),
    [
        (ROUTING, "features.‸long", "valuable", "in use already"),
        (ROUTING, "features.‸long", "two words", "isn't a name"),
        (ROUTING, "let ‸bonus", "while", "would break the policy"),
        (ROUTING, "let ‸bonus", "features", "in use already"),
        (FEATURES, "fn ‸spent", "sum", "in use already"),
        (FEATURES, "params.‸long_text", "thrift", "in use already"),
        (FEATURES, "state.‸text", "body", "callers know it"),
        ("policy.yaml", "‸free: {", "gratis", "computes keys"),
    ],
)
async def test_a_rename_that_would_change_the_meaning_is_refused(editor, name, snippet, new_name, reason):
    with pytest.raises(JsonRpcException, match=reason):
        await rename(editor, name, snippet, new_name)


async def test_renaming_is_refused_while_a_use_could_be_hidden_by_a_syntax_error(editor):
    editor.write(ROUTING, editor.text(ROUTING) + "output o = features.long + ;")
    with pytest.raises(JsonRpcException, match="doesn't parse"):
        await rename(editor, FEATURES, "feature ‸long", "lengthy")


async def test_renaming_in_a_shared_file_reaches_each_of_its_policies(start, tmp_path):
    for folder in ["config", "rules", "schemas"]:
        shutil.copytree(REPOSITORY / folder, tmp_path / folder)
    editor = await start(folder=tmp_path)
    editor.apply(await rename(editor, "rules/math-strategy/scorers.rhai", "scorer ‸", "renamed"))
    passes_its_tests(editor, *[f"config/math-strategy-l{level}.yaml" for level in "123"])
