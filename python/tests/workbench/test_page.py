"""What holds for every view."""

import pytest
from pages import MARKUP, ROUTER_RULES, after_polls, box, expect, expect_choice, region


def test_markup_stays_text(serve, visit):
    server = serve()
    server.decide(MARKUP, chars=1, note=MARKUP, offers=[MARKUP], budget=1)
    server.post("notes/observations", observation={"source": MARKUP, "target": "Parser"})
    page = visit(server, "policy=router&view=journal")

    def expect_text(locator):
        expect(locator).to_contain_text(MARKUP)
        expect(page.locator("main img, #injected")).to_have_count(0)

    expect_text(page.locator("td.of-session"))
    page.locator("tbody a").click()
    expect_text(region(page, "Record"))
    expect_text(region(page, "Decision"))
    page.get_by_role("button", name="Try this decision").click()
    expect(box(page, "note")).to_have_value(MARKUP)
    expect_text(region(page, "Outputs"))
    expect_text(region(page, "Decision"))
    expect_text(visit(server, "policy=notes").locator("svg.graph"))


def test_it_works_by_keyboard(serve, visit):
    page = visit(serve(), "policy=router")
    expect_choice(page, "small")

    def tab_to(locator, key="Tab"):
        for _ in range(40):
            page.keyboard.press(key)
            if locator.evaluate("it => it === document.activeElement"):
                assert locator.evaluate("it => getComputedStyle(it).outlineStyle") == "solid"
                return
        pytest.fail(f"{key} never reached {locator}")

    tab_to(box(page, "chars"))
    page.keyboard.type("3000")
    expect(page.get_by_role("status")).to_contain_text("Chose large")
    tab_to(page.get_by_role("button", name="chars ≤ 2000 gives small"))
    page.keyboard.press("Enter")
    expect_choice(page, "small")
    expect(page.locator(".flip:focus")).to_have_count(1)
    tab_to(page.get_by_role("link", name="Journal"), "Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No decisions yet")).to_be_visible()


def test_it_asks_for_the_token_once(serve, visit, watch):
    watch.expected.append("status of 401")
    page = visit(serve(token="the-right-token-for-tests"), "policy=router")
    expect(box(page, "Bearer token")).to_be_focused()
    page.keyboard.type("wrong\n")
    expect(page.get_by_text("refused that token")).to_be_visible()
    page.keyboard.type("the-right-token-for-tests\n")
    expect_choice(page, "small")
    page.reload()
    expect_choice(page, "small")
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert page.evaluate("localStorage.length") == 0


def test_it_follows_edits_and_outages(serve, visit, watch):
    server = serve(store=False)
    page = visit(server, "policy=router&view=journal")
    expect(page.get_by_text("--store")).to_be_visible()
    page.get_by_role("link", name="Try").click()
    box(page, "chars").fill("900")

    rules = server.folder / "router.rhai"
    rules.write_text(ROUTER_RULES.replace("state.chars", "state.charz"))
    after_polls(page, page.get_by_role("alert").filter(has_text="charz"))
    expect_choice(page, "small")
    rules.write_text(ROUTER_RULES.replace("params.long", "params.long - 1500"))
    after_polls(page, page.get_by_role("heading", name="large"))
    expect(page.get_by_text("charz")).to_have_count(0)
    expect(box(page, "chars")).to_be_focused()

    watch.expected.append("net::ERR_")
    server.process.kill()
    after_polls(page, page.get_by_text("Can't reach the server"))


def test_nothing_scrolls_sideways_on_a_phone(serve, visit):
    server = serve()
    long = "w" * 200
    decision = server.decide(long, chars=3000, note=long, offers=[f"{long}{it}" for it in range(8)])
    server.post("router/outcomes", id=decision, outcome={"correct": False})
    server.post("notes/observations", observation={"source": long, "target": "Parser"})
    for route, ready in [
        ("policy=router", ".side ~ .answer .ranking"),
        ("policy=router&view=journal", "table.journal"),
        (f"policy=router&view=journal&id={decision}", ".ranking"),
        ("policy=router&view=report", ".charts svg"),
        ("policy=notes", "svg.graph"),
    ]:
        page = visit(server, route)
        page.set_viewport_size({"width": 390, "height": 800})
        expect(page.locator(ready).first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, route
