"""The view in which inputs are tried."""

import json
import subprocess

from pages import ORDER, ROUTER, SHOP_FILES, after_polls, box, button, expect, expect_choice, ranking, region


def test_the_explanation_follows_the_form(serve, visit, watch):
    page = visit(serve(), "policy=router")
    expect(ranking(page)).to_have_text(["small", "large"])
    expect(region(page, "Did not fire")).to_contain_text("chars (0) > 2000")

    box(page, "chars").fill("3000")
    expect(ranking(page)).to_have_text(["large", "small"])
    expect(region(page, "Fired").locator("pre")).to_contain_text('add("large", 1.0);')
    expect(region(page, "Contributions").get_by_role("row", name="long_prompts")).to_contain_text("+1")
    expect(region(page, "Reasons")).to_contain_text("it is long")

    box(page, "budget").fill("1")
    expect(region(page, "Decision")).to_contain_text("vetoed by affordable")
    page.get_by_role("button", name="Why not large?").click()
    expect(page.locator(".why-not")).to_contain_text("vetoes it")
    page.get_by_role("button", name="Make budget null").click()
    expect_choice(page, "large")

    watch.expected.append("status of 4")
    box(page, "chars").fill("-1")
    expect(box(page, "chars")).to_have_attribute("aria-invalid", "true")
    expect(region(page, "State")).to_contain_text("must be at least 0")
    box(page, "chars").fill("1")
    expect_choice(page, "small")
    box(page, "tier").select_option("gold")
    expect(region(page, "Decision")).to_contain_text("forced by gold")


def test_the_form_and_the_json_hold_the_same_state(serve, visit, watch):
    watch.expected.append("status of 400")
    page = visit(serve(), "policy=router")
    box(page, "__proto__").fill("kept")
    box(page, "Include caller").check()
    box(page, "id").fill("9007199254740993")
    region(page, "State").get_by_role("button", name="JSON").click()
    text = box(page, "State as JSON")
    assert json.loads(text.input_value()) == {"chars": 0, "__proto__": "kept", "caller": {"id": 2**53 + 1}}

    text.fill('{"chars": ')
    expect(text).to_have_attribute("aria-invalid", "true")
    button(region(page, "State"), "Form").click()
    expect(page.get_by_text("isn't valid yet")).to_be_visible()
    expect(text).to_have_value('{"chars": ')

    text.fill("chars: 2500  # long")
    expect_choice(page, "large")
    region(page, "State").get_by_role("button", name="Form").click()
    expect(box(page, "chars")).to_have_value("2500")
    button(region(page, "State"), "JSON").click()
    expect(text).to_have_value("chars: 2500  # long")


def test_a_late_answer_is_dropped(serve, visit):
    page = visit(serve(), "policy=router")
    expect_choice(page, "small")
    held = []
    page.route("**/explain", lambda route: route.fallback() if held else held.append(route))
    with page.expect_request("**/explain"):
        box(page, "chars").fill("3000")
    expect(page.locator("[aria-busy] .verdict")).to_be_visible()
    box(page, "chars").fill("7")
    expect(region(page, "Did not fire")).to_contain_text("chars (7)")
    expect(page.locator("[aria-busy]")).to_have_count(0)
    with page.expect_event("requestfinished", lambda request: request == held[0].request):
        held[0].fallback()
    page.wait_for_timeout(100)
    expect_choice(page, "small")


def test_a_flip_is_applied(serve, visit):
    page = visit(serve(), "policy=router")
    page.get_by_role("button", name="chars ≥ 2001 gives large").click()
    expect_choice(page, "large")
    # This is the second click of a double click.
    button(page, "chars ≤ 2000 gives small").dispatch_event("click", {"detail": 2})
    expect(box(page, "chars")).to_have_value("2001")


def test_params_are_tried_and_not_saved(serve, visit):
    server = serve()
    page = visit(server, "policy=router")
    box(page, "chars").fill("900")
    page.get_by_role("heading", name="Params").click()
    page.get_by_role("textbox", name="long").fill("500")
    expect_choice(page, "large")
    expect(region(page, "Params")).to_contain_text("1 changed")
    assert server.post("router/decide", state={"chars": 900})["choice"] == "small"
    assert (server.folder / "router.yaml").read_text() == ROUTER

    page.get_by_role("button", name="Reset params").click()
    expect_choice(page, "small")
    expect(page.get_by_role("textbox", name="long")).to_have_value("2000")


def test_hundreds_of_options_are_paged(serve, visit):
    page = visit(serve(), "policy=router")
    box(page, "offers").fill(json.dumps([f"offer{number}" for number in range(300)]))
    expect(ranking(page)).to_have_count(6)
    page.get_by_role("button", name="Show 50 of 296 more options").click()
    expect(ranking(page)).to_have_count(56)
    page.get_by_role("button", name="Later options").click()
    expect(page.get_by_role("columnheader")).to_have_text(["small", "offer4", "offer5", "offer6", "offer7"])


def test_a_number_changes_only_as_it_is_typed(serve, visit):
    page = visit(serve(), "policy=router")
    budget = box(page, "budget")
    budget.press_sequentially("1,5")
    expect(region(page, "State")).to_contain_text("without commas")
    button(region(page, "State"), "JSON").click()
    expect(button(page, "Discard it")).to_be_visible()
    expect(budget).to_have_value("1,5")
    budget.fill("1.5")
    budget.hover()
    page.mouse.wheel(0, -120)
    expect(region(page, "Fired")).to_contain_text("budget (1.5)")
    expect(budget).to_have_value("1.5")


def test_offers_that_share_an_id_show_what_differs(serve, visit):
    rules = """
        offer extra { [2.0, 3.0].map(|price| #{id: "twin", price: price, same: 1}) }
        scorer lavish { option.price }
    """
    page = visit(serve(more_files={"router.rhai": rules}), "policy=router")
    expect(ranking(page)).to_have_text(["large", "twin (price: 3)", "twin (price: 2)", "small"])


def test_examples_decide_as_their_tests_do_and_the_address_holds_them(serve, visit):
    server = serve(["shop"])
    page = visit(server)
    examples = box(page, "Start from an example")
    for name, choice in [
        ("by profile", "refuse"),
        ("by params", "hold"),
        ("plain", "ship"),
        ("by history", "hold"),
    ]:
        examples.select_option(name)
        expect_choice(page, choice)

    box(page, "tenant").fill("a&b #1")
    page.wait_for_function("() => location.hash.includes('%231')")
    page.reload()
    expect(box(page, "tenant")).to_have_value("a&b #1")
    expect(region(page, "Fired")).to_contain_text("unlucky")

    (server.folder / "cases.yaml").write_text(SHOP_FILES["cases.yaml"].replace("plain", "renamed"))
    after_polls(page, examples.filter(has_text="renamed"))
    expect(box(page, "tenant")).to_have_value("a&b #1")
    expect(visit(server, "inputs=%7B%22sta").get_by_text("inputs can't be read")).to_be_visible()


def test_the_form_shows_the_params_that_are_in_effect(serve, visit):
    page = visit(serve(["shop"]))
    params = region(page, "Params")
    params.get_by_role("heading").click()
    button(params, "JSON").click()
    box(page, "Params as JSON").fill('{"limits": {"orders": 0}}')
    expect_choice(page, "hold")
    button(params, "Form").click()
    expect(params.get_by_role("textbox", name="risk")).to_have_value("5")
    expect(params.get_by_role("checkbox")).to_be_checked()
    box(page, "Profile").select_option("closed")
    expect(params.get_by_role("checkbox")).not_to_be_checked()
    expect(params).to_contain_text("1 changed")


def test_a_profile_that_is_picked_just_after_an_edit_opens_however_slowly_it_loads(serve, visit):
    page, held = visit(serve(["shop"])), []
    expect_choice(page, "ship")
    page.route("**/*profile=closed", lambda route: held.append(route))
    edit_and_pick = """async ([field, profile]) => {
        field.value = "edited";
        field.dispatchEvent(new Event("input", {bubbles: true}));
        await new Promise((resolve) => setTimeout(resolve));
        profile.value = "closed";
        profile.dispatchEvent(new Event("change"));
    }"""
    with page.expect_request("**/*profile=closed"):
        page.evaluate(edit_and_pick, [box(page, name).element_handle() for name in ["tenant", "Profile"]])
    page.clock.fast_forward(1000)
    held[0].fallback()
    expect_choice(page, "refuse")
    expect(box(page, "tenant")).to_have_value("edited")


def test_a_union_has_the_fields_of_its_variant(serve, visit):
    page = visit(serve(["shop"]))
    expect(region(page, "Features")).to_contain_text("slowfalse")
    box(page, "by").select_option("cheque")
    expect(box(page, "days")).to_have_value("0")
    expect(box(page, "last4")).to_have_count(0)
    expect(region(page, "Features")).to_contain_text("slowtrue")
    box(page, "by").select_option("card")
    expect(box(page, "last4")).to_have_value("1234")
    expect(region(page, "Features")).to_contain_text("slowfalse")


def test_counters_debug_values_and_inner_decisions_are_shown(serve, visit):
    server = serve(["shop"])
    page = visit(server)
    box(page, "Start from an example").select_option("by counters")
    expect(region(page, "Counters")).to_contain_text("2 of 3quota")
    expect(region(page, "ship asked carrier").get_by_role("heading")).to_have_text("post")
    page.get_by_role("button", name="risk > 2, such as 2.1 gives courier").click()
    expect(region(page, "ship asked carrier")).to_contain_text("forced by insured")
    expect(region(page, "Debug")).to_contain_text("= 4.2")

    server.post("shop/decide", state=ORDER)
    button(page, "With live data").click()
    expect(region(page, "Counters")).to_contain_text("1 of 3")
    page.get_by_role("link", name="Counters").click()
    expect(region(page, "orders").get_by_role("listitem")).to_have_text("acme1")


def test_what_was_learned_is_shown(serve, visit):
    policy = ROUTER.replace("format: 1", "format: 2") + "learn: {from: [state.chars]}"
    server = serve(more_files={"router.yaml": policy})
    for chars in range(12):
        server.post("router/outcomes", id=server.decide(chars=chars), outcome={"correct": chars % 2 == 0})
    learned = region(visit(server, "policy=router"), "What was learned")
    expect(learned).to_contain_text("from 12 outcomes")
    expect(learned.get_by_role("rowheader")).to_have_count(2)


def test_a_stored_decision_becomes_a_test_case_that_passes(serve, visit):
    server = serve(["shop"])
    state = ORDER | {"tenant": "no: #1 \x85 é"}
    first = server.post("shop/decide", state=state, session="s")["id"]
    attempts = [{"option": "ship", "outcome": {"ok": True}}, {"option": "refuse", "outcome": {"ok": False}}]
    server.post("shop/outcomes", id=first, attempts=attempts)
    second = server.post("shop/decide", state=state, session="s")["id"]

    cases = ""
    for decision, choice in [(first, "ship"), (second, "hold")]:
        page = visit(server, f"view=journal&id={decision}")
        expect_choice(page, choice)
        expect(region(page, "Attempts").locator("b")).to_have_text(
            ["ship", "refuse"] if decision == first else []
        )
        button(page, "Try this decision").click()
        expect(page.get_by_role("link", name="a stored decision")).to_be_visible()
        expect_choice(page, choice)
        button(page, "Copy as a test case").click()
        cases += box(page, "Test case").input_value()
        button(page, "Close").click()

    assert "expect: {choice: ship, then: {choice: post}}" in cases and "counters: {orders: 2.0}" in cases
    (server.folder / "cases.yaml").write_text(cases, encoding="utf-8")
    arguments = ["outweigh", "test", "shop.yaml", "--states", "0"]
    ran = subprocess.run(arguments, cwd=server.folder, capture_output=True, text=True, check=False)
    assert "2 passed, 0 failed" in ran.stdout, cases + ran.stdout + ran.stderr
