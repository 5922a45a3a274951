"""The journal, past decisions and the report."""

from pages import ORDER, after_polls, box, button, expect, expect_choice, region


def test_the_journal_and_a_past_decision(serve, visit):
    server = serve()
    first = server.decide("early", chars=4321)
    server.post("router/outcomes", id=first, outcome={"correct": True})
    for chars in range(52):
        server.decide(chars=chars)
    page = visit(server, "policy=router&view=journal")
    rows = page.locator("tbody tr")
    expect(rows).to_have_count(50)
    page.get_by_role("button", name="Older").click()
    expect(rows).to_have_count(3)

    box(page, "Session").fill("ARL")
    expect(rows).to_have_count(1)
    rows.get_by_role("link").focus()
    server.decide("early", chars=5)
    after_polls(page, page.get_by_text("chars: 5", exact=True))
    expect(rows.last.get_by_role("link")).to_be_focused()

    page.keyboard.press("Enter")
    expect_choice(page, "large")
    assert first in page.url
    page.reload()
    expect(region(page, "Outcome")).to_contain_text("reward 1")
    page.get_by_role("button", name="Try this decision").click()
    expect(box(page, "chars")).to_have_value("4321")
    expect_choice(page, "large")


def test_the_report_and_the_graph_are_live(serve, visit):
    server = serve()
    page = visit(server, "policy=router&view=report")
    expect(page.get_by_text("Nothing to report yet")).to_be_visible()
    server.post("router/outcomes", id=server.decide(chars=1), outcome={"correct": False})
    after_polls(page, page.get_by_text("the answer was wrong"))
    expect(page.get_by_role("img", name="Choices over time")).to_be_visible()

    box(page, "Policy").select_option("notes")
    box(page, "Tenant").click()
    server.post("notes/observations", observation={"source": "Ada", "target": "Parser"})
    after_polls(page, page.locator("svg.graph text", has_text="Ada"))
    expect(box(page, "Tenant")).to_be_focused()
    page.get_by_role("link", name="Try").click()
    expect(page.get_by_text("only keeps a graph")).to_be_visible()


def test_newer_gives_the_pages_that_older_did(serve, visit):
    server = serve()

    def decide(numbers):
        server.post("router/batch", requests=[{"state": {"chars": chars}} for chars in numbers])

    def turn(name, newest):
        button(page, name).click()
        expect(states.first).to_have_text(f"chars: {newest}")

    decide(range(120))
    page = visit(server, "policy=router&view=journal")
    states = page.locator("td.of-state")
    expect(states).to_have_count(50)
    turn("Older", 69)
    turn("Older", 19)
    decide(range(120, 190))
    page.reload()
    expect(states).to_have_count(20)
    for newest in [69, 119, 169, 189]:
        turn("Newer", newest)


def test_a_row_has_all_of_its_session_and_says_if_nothing_was_chosen(serve, visit):
    server = serve()
    session = "tenant-" * 12 + "end"
    server.decide(session, chars=1, budget=0)
    page = visit(server, "policy=router&view=journal")
    expect(page.locator("td.of-reward")).to_have_text("no choice")
    expect(page.locator("td.of-session")).to_have_text(session)
    assert page.locator("td.of-session").evaluate("it => it.scrollWidth <= it.clientWidth")


def test_no_old_rows_stay_when_the_store_fails(serve, visit, watch):
    server = serve()
    server.decide(chars=1)
    watch.expected.append("status of 503")
    failure = {"error": {"code": "store", "message": "the store is down"}}
    for view, route, shown in [
        ("journal", "**/decisions?*", "tbody tr"),
        ("report", "**/report?*", ".charts section"),
    ]:
        page = visit(server, f"policy=router&view={view}")
        expect(page.locator(shown).first).to_be_visible()
        page.route(route, lambda route: route.fulfill(status=503, json=failure))
        if view == "journal":
            box(page, "Session").fill("other")
        after_polls(page, page.get_by_text("the store is down"))
        expect(page.locator(shown)).to_have_count(0)


def test_a_rollback_is_announced_and_alerts_lead_to_their_decisions(serve, visit):
    server = serve(["shop"])
    first, second = (server.post("shop/decide", state=ORDER)["id"] for _ in range(2))
    server.post("shop/outcomes", id=second, outcome={"ok": True, "fraud": True})
    server.post("shop/outcomes", id=first, outcome={"ok": True})
    page = visit(server)
    expect(page.get_by_role("alert")).to_contain_text("careful (careful.yaml) decides")
    expect(page.get_by_role("alert")).to_contain_text("a fraud got through")

    page.get_by_role("link", name="Report").click()
    links = page.locator("table.alerts").get_by_role("link")
    expect(links).to_have_text([first, second, second])
    links.last.click()
    expect(region(page, "Outcome")).to_contain_text("a fraud got through")

    by_baseline = server.post("shop/decide", state=ORDER)["id"]
    button(visit(server, f"view=journal&id={by_baseline}"), "Try this decision").click()
    expect(page.get_by_text("That decision chose hold")).to_be_visible()
    expect_choice(page, "ship")


def test_a_journal_in_memory_can_be_browsed(serve, visit):
    server = serve(["shop"], store=False)
    decision = server.post("shop/decide", state=ORDER)["id"]
    page = visit(server, "view=journal")
    expect(page.locator(f'tr[data-key="{decision}"]')).to_contain_text("ship")
    page.get_by_role("link", name="Report").click()
    expect(page.get_by_text("1 decision, 0 with an outcome")).to_be_visible()
