"""Running a test case, and seeing its values."""

import pytest
from editor import FEATURES, ROUTING, TESTS
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcException

LONG = "a long ticket goes to a person"


async def lenses(editor, name):
    editor.write(name)
    return await editor.client.text_document_code_lens_async(lsp.CodeLensParams(editor.document(name)))


async def click(editor, lens):
    return await editor.execute(lens.command.command, *lens.command.arguments)


async def hints(editor, name):
    """Each hint's text, by the name of the declaration on its line."""
    params = lsp.InlayHintParams(editor.document(name), editor.whole(name))
    found, text = await editor.client.text_document_inlay_hint_async(params), editor.text(name)
    return {text.splitlines()[it.position.line].split()[1]: it.label for it in found or []}


async def test_a_lens_runs_its_case_on_unsaved_text(editor):
    found = await lenses(editor, TESTS)
    assert [(it.range.start.line, it.command.title) for it in found] == [
        (line, title) for line in [0, 4] for title in ["Run case", "Show values"]
    ]
    assert await click(editor, found[2]) == {"passed": True, "choice": "agent", "failure": None}
    assert editor.client.messages[-1].message == f"“{LONG}” passes, and chooses agent."

    editor.write(ROUTING, editor.text(ROUTING).replace('add("agent"', 'add("bot"'))
    result = await click(editor, found[2])
    assert (result["passed"], result["choice"]) == (False, "bot")
    assert result["failure"] in editor.client.messages[-1].message


async def test_the_values_of_a_chosen_case_follow_the_edits(editor):
    assert await hints(editor, FEATURES) == {}
    await click(editor, (await lenses(editor, TESTS))[3])
    assert editor.refreshes > 0
    features, rules = await hints(editor, FEATURES), await hints(editor, ROUTING)
    assert (features["long"], features["valuable"]) == ("= true", "= false")
    assert rules["long_tickets"].startswith("fired") and rules["waiting"] == "didn't fire"
    assert "expert: -20" in rules["cheap"]
    assert "passes, and chooses agent" in (await lenses(editor, ROUTING))[0].command.title

    refreshes = editor.refreshes
    editor.write(FEATURES, editor.text(FEATURES).replace("> params", "< params"))
    assert (await hints(editor, FEATURES))["long"] == "= false"
    assert (await hints(editor, ROUTING))["long_tickets"] == "didn't fire"
    await editor.until(lambda: editor.refreshes > refreshes)

    await click(editor, (await lenses(editor, ROUTING))[1])
    assert await hints(editor, FEATURES) == {}


async def test_cases_can_be_listed_and_chosen_without_lenses(editor):
    editor.write(TESTS)
    line = lsp.Position(4, 0)
    actions = await editor.actions(TESTS, lsp.Range(line, line))
    assert [it.title for it in actions] == ["Run case", "Show values"]
    await editor.execute(actions[1].command, *actions[1].arguments)
    policy = editor.uri("policy.yaml")
    assert (await editor.execute("outweigh.listCases", editor.uri(ROUTING)))[1] == {
        "name": LONG,
        "policy": policy,
        "selected": True,
    }
    with pytest.raises(JsonRpcException, match="no case `other`"):
        await editor.execute("outweigh.selectCase", policy, "other")


async def test_cases_with_one_name_are_told_apart(editor):
    editor.write(TESTS, editor.text(TESTS).replace(LONG, "a short ticket goes to the bot"))
    assert (await click(editor, (await lenses(editor, TESTS))[2]))["choice"] == "agent"
