"""Completion in half-written rules and YAML."""

import pytest
from editor import FEATURES, ROUTING, TESTS, edited
from lsprotocol import types as lsp

STATE = {"text", "plan", "age_days", "x-region", "orders", "channel"}
IDS = {"bot", "agent", "expert"}


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("rule r when state.‸", STATE),
        ("rule r when state.te‸", STATE),
        ("rule r when state.‸ > 3 { veto(); }", STATE),
        ('rule r { if true { add("bot", max(1.0, state.‸', STATE),
        ("rule r { let a = ; because(`it is ${state.‸", STATE),
        ("counter c by state.‸", STATE),
        ('output o = state["‸', STATE),
        ("output o = params.‸", {"long_text", "thrift", "plans"}),
        ("output o = features.‸", {"long", "valuable", "plan"}),
        ("output o = features.plan.‸", {"bonus"}),
        ("scorer s { option.‸", {"id", "cost"}),
        ("scorer s { counters.‸", {"tickets"}),
        ("output o = decision.‸", {"choice", "option", "confidence"}),
        ("output o = decision.option?.‸", {"id", "cost"}),
        ("reward r { outcome.‸", {"solved"}),
        ("output o = state.orders.filter(|it| it.‸", {"total"}),
        ("output o = { let first = state.orders[0]; first.‸", {"total"}),
        ("output o = f(state.orders[0]);\nfn f(order) { order.‸", {"total"}),
        ("rule r when state.channel.‸", {"kind", "subject", "waited"}),
        ('rule r when state.channel.kind == "mail" && state.channel.‸', {"kind", "subject"}),
        ('rule r when state.channel.kind != "mail" { state.channel.‸', {"kind", "waited"}),
        ('output o = switch state.channel.kind { "phone" => state.channel.‸', {"kind", "waited"}),
        ('rule r when state.plan == "‸', {"free", "paid"}),
        ('rule r when state.plan == "p‸" {}', {"free", "paid"}),
        ('rule r when state.plan in ["free", "‸', {"free", "paid"}),
        ('output o = switch state.channel.kind { "phone" => 1, "‸', {"mail", "phone"}),
        ('rule r { veto("‸', IDS),
        ('rule r { add("‸", 1.0); }', IDS),
        ('rule r when option.id == "‸', IDS),
        ('output o = decision.choice != "‸', IDS),
        ("rule r ‸", {"priority", "when"}),
        ("counter c ‸", {"by", "over", "per"}),
        ('rule r { because("state.‸', set()),
        ("// state.‸", set()),
        ("rule r { // ‸", set()),
        ("output o = ranking.best ‸", set()),
    ],
)
async def test_rules_are_completed_by_type(editor, typed, expected):
    # What follows the unfinished line must not matter.
    assert set(await editor.complete(ROUTING, f"{typed}\n{editor.text(ROUTING)}")) == expected


async def test_only_what_the_declaration_may_use_is_offered(editor):
    in_rule = await editor.complete(ROUTING, "rule r { let mine = 1; { let gone = 2; } ‸")
    assert {"mine", "state", "option", "counters", "BIG_SPENDER", "spent", "veto", "clamp", "if"} <= set(
        in_rule
    )
    assert not {"gone", "outcome", "decision", "severity"} & set(in_rule)
    assert in_rule["mine"].detail == "integer"
    in_reward = await editor.complete(ROUTING, "reward r { ‸ }")
    assert "outcome" in in_reward and not {"option", "veto"} & set(in_reward)
    assert {"rule", "feature", "fn"} <= set(await editor.complete(ROUTING, "output o = 1;\nru‸"))
    own = await editor.complete(FEATURES, editor.text(FEATURES) + "feature own = features.‸")
    assert "long" in own and "own" not in own


async def test_items_have_types_signatures_and_descriptions(editor):
    fields = await editor.complete(ROUTING, "output o = state.‸")
    assert (fields["age_days"].detail, fields["plan"].detail) == ("integer | ()", '"free" | "paid"')
    assert fields["text"].documentation.value == "What the customer wrote."
    on_text = await editor.complete(ROUTING, "output o = state.text.‸")
    assert on_text["starts_with"].detail.startswith("starts_with(text, ")
    assert not {"sum", "map", "floor"} & set(on_text)
    on_array = await editor.complete(ROUTING, "output o = state.orders.‸")
    assert {"map", "len"} <= set(on_array) and "sum" not in on_array


@pytest.mark.parametrize(
    ("name", "typed", "label", "result"),
    [
        (ROUTING, 'output o = "😀" + state.te‸;', "text", 'output o = "😀" + state.text;'),
        (ROUTING, "output o = state.‸;", "x-region", 'output o = state["x-region"];'),
        (ROUTING, "rule r { veto(‸); }", "bot", 'rule r { veto("bot"); }'),
        (ROUTING, 'rule r { veto("b‸"); }', "bot", 'rule r { veto("bot"); }'),
        (ROUTING, 'rule r { veto("b‸', "bot", 'rule r { veto("bot"'),
        (TESTS, "- name: a\n  sta‸", "state", "- name: a\n  state: "),
        (TESTS, "- name: a\n  sta‸: {}", "state", "- name: a\n  state: {}"),
    ],
)
async def test_an_item_replaces_what_was_typed(editor, name, typed, label, result):
    item = (await editor.complete(name, typed))[label]
    assert isinstance(item.text_edit, lsp.TextEdit)
    assert edited(editor.text(name), [item.text_edit]) == result


@pytest.mark.parametrize(
    ("typed", "offered", "not_offered"),
    [
        ("‸", {"combine", "explore", "on_error"}, {"name", "rules"}),
        ("comb‸", {"combine"}, set()),
        ("combine: ‸", {"sum", "product"}, {"name"}),
        ("on_error: ‸", IDS, set()),
        ("default_profile: ‸", {"night"}, set()),
        ("journal:\n  keep_days: 3\n  ‸", {"mask", "keep_mb"}, {"keep_days", "combine"}),
        ("journal: {mask: [/channel/‸", {"subject"}, {"text"}),
        ("targets:\n  - ‸", {"name", "figure"}, set()),
        ("  day:\n    weights: {‸", {"cheap"}, {"busy"}),
        ("  day:\n    weights: {cheap: params.‸}", {"thrift"}, {"cheap"}),
        ("  day:\n    params:\n      ‸", {"long_text", "thrift"}, set()),
        ("  day:\n    learn: {from: [state.plan, features.‸", {"long", "valuable"}, {"cheap"}),
        ("observation:\n  properties:\n    a: {type: ‸", {"integer", "string"}, set()),
        ("# ‸", set(), {"combine"}),
    ],
)
async def test_the_policy_file_is_completed(editor, typed, offered, not_offered):
    await editor.hover("policy.yaml", "‸format")
    labels = set(await editor.complete("policy.yaml", editor.text("policy.yaml") + typed))
    assert offered <= labels and not labels & not_offered


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("‸", {"state", "expect", "profile"}),
        ("state: {text: 'a [b', ‸", STATE - {"text"}),
        ("state:\n    orders:\n      - ‸", {"total"}),
        ("state: {plan: ‸}", {"free", "paid"}),
        ("counters: {‸", {"tickets"}),
        ("expect: {‸", {"choice", "fired", "features"}),
        ("expect: {choice: ‸", IDS),
        ("expect:\n    fired: [busy, ‸]", {"waiting", "long_tickets"}),
        ("expect: {features: {‸", {"long"}),
    ],
)
async def test_a_test_file_is_completed(editor, typed, offered):
    assert offered <= set(await editor.complete(TESTS, f"{editor.text(TESTS)}- name: new\n  {typed}"))
