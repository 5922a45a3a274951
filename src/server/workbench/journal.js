// The journal: a page of decisions, newest first.

import { api, Latest } from "./api.js";
import { h, patch } from "./dom.js";
import { abridge, brief, choicePath, moment } from "./format.js";
import { isObject } from "./json.js";
import { badge, emptyState, failure, routeFilter } from "./parts.js";
import { go, link } from "./route.js";

const PAGE = 50;

/** What is unusual about a line of the journal. */
export function marks({ arm, shadow, choice, rolled_back, error, alerts, used, attempts }) {
  return [
    arm && badge(arm, arm === "candidate" ? "accent" : ""),
    shadow && badge(`shadow: ${shadow.choice ?? "nothing"}`, shadow.choice === choice ? "" : "warn"),
    attempts?.length > 1 && badge(`${attempts.length} attempts`, "warn", attempts.map((it) => it.option).join(", ")),
    used && badge(`used ${used}`, "warn"),
    rolled_back && badge("rolled back", "warn"),
    error && badge("fault", "bad", error.message),
    alerts?.map(({ name, event, reason }) =>
      badge(`${name} ${event}`, ["cleared", "resume"].includes(event) ? "good" : "bad", reason)),
  ];
}

function preview(state) {
  const pair = ([key, value]) => `${key}: ${JSON.stringify(value)}`;
  return abridge(isObject(state) ? Object.entries(state).map(pair).join(", ") : (JSON.stringify(state) ?? ""), 160);
}

export class JournalView {
  /** @type {import("./route.js").Route} */
  #route = {};
  #session = routeFilter("Session", "session", "part of a name");
  #pager = h("nav.pager", { "aria-label": "Pages" });
  #list = h("div.stack.waits");
  #latest = new Latest(this.#list);

  element = h("div.stack", {},
    h("div.toolbar", {}, h("h2", {}, "Decisions"), this.#session.element, this.#pager),
    this.#list);

  /** @param {import("./route.js").Route} route */
  show(_, route) {
    // Rows of another page or filter must never stand under this one's labels.
    if (link(route) !== link(this.#route)) patch(this.#list);
    this.#route = route;
    this.#latest.wait();
    this.#session.show(route);
    this.refresh();
  }

  /** Puts the keyboard back on the decision that was open. */
  focusOn(id) {
    [...this.#list.querySelectorAll("tr")].find((row) => row.dataset.key === id)?.querySelector("a").focus();
  }

  /** Older pages are asked for again too, since outcomes come late. */
  refresh() {
    const { policy, session, before } = this.#route;
    // One more than a page tells whether there is an older one.
    const done = ({ decisions, searched_to }) =>
      this.#draw(decisions.slice(0, PAGE), decisions.length > PAGE ? decisions[PAGE - 1].sequence : searched_to);
    return this.#latest.ask(api.decisions(policy, { limit: PAGE + 1, before, search: session }), done, (it) => this.#fail(it));
  }

  #fail(error) {
    this.#drawPager();
    patch(this.#list, failure("The journal can't be read", error));
  }

  /** The page that ends just above this one, however many decisions have been made since it was shown. */
  #turnNewer() {
    const { policy, session, before } = this.#route;
    const done = ({ decisions, searched_to }) =>
      go({ ...this.#route, before: decisions.length > PAGE ? decisions[0].sequence : searched_to && searched_to + 1 });
    const route = this.#route;
    const ifShown = (act) => (result) => route === this.#route && this.element.isConnected && act(result);
    api.decisions(policy, { limit: PAGE + 1, after: String(Math.max(before - 1, 0)), search: session })
      .then(ifShown(done), ifShown((error) => this.#fail(error)));
  }

  /** @param {number} [older] The sequence number that the next older page lies before, if there is one. */
  #drawPager(older) {
    const turn = (text, isPossible, act) =>
      h("button", { "aria-disabled": String(!isPossible), onclick: () => void (isPossible && act()) }, text);
    patch(this.#pager,
      turn("Newest", this.#route.before, () => go({ ...this.#route, before: "" })),
      turn("Newer", this.#route.before, () => this.#turnNewer()),
      turn("Older", older, () => go({ ...this.#route, before: older })));
  }

  #draw(lines, older) {
    const { session, before } = this.#route;
    this.#drawPager(older);
    const headings = ["Time", "Choice", "Confidence", "Reward", "Session", "State"];
    const table = h("section.flush", {}, h("table.journal", { "aria-label": "Decisions" },
      h("thead", {}, h("tr", {}, headings.map((it) => h("th", { scope: "col", class: `of-${it.toLowerCase()}` }, it)))),
      h("tbody", {}, lines.map((line) => this.#row(line)))));
    patch(this.#list, lines.length ? table : session || before
      ? emptyState("No decisions here", older ? "None of the latest matches. Older goes on searching." : "None matches.")
      : emptyState("No decisions yet", "They appear here as the server makes them. Without --store, a request may need a session to be kept.",
        h("pre", {}, `POST /v1/policies/${encodeURIComponent(this.#route.policy)}/decide\n{"state": {…}}`)));
  }

  #row(line) {
    const route = { ...this.#route, id: line.id };
    const onclick = (event) => void (!event.target.closest("a") && getSelection().isCollapsed && go(route));
    const none = h("span.soft", {}, line.choice === null ? "no choice" : line.outcome === undefined ? "pending" : "–");
    return h("tr", { "data-key": line.id, onclick },
      h("td.of-time", {}, h("a", { href: link(route), title: line.id }, moment(line.time))),
      h("td.of-choice", {}, h("div.marks", {}, h("b", {}, abridge(choicePath(line), 60)), marks(line))),
      h("td.of-confidence", {}, line.confidence == null ? "–" : brief(line.confidence)),
      h("td.of-reward", { class: line.reward < 0 && "wrong" }, line.reward == null ? none : brief(line.reward)),
      h("td.of-session", {}, line.session),
      h("td.of-state", {}, h("code", {}, preview(line.state))));
  }
}
