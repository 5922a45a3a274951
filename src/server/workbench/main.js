// The page around the views: which policy and view are shown, and keeping them all fresh.

import { api, Latest } from "./api.js";
import { banners } from "./banners.js";
import { CountersView } from "./counters.js";
import { DecisionView } from "./decision.js";
import { h, patch } from "./dom.js";
import { JournalView } from "./journal.js";
import { badge, emptyState, noStore } from "./parts.js";
import { ReportView } from "./report.js";
import { currentRoute, go, link } from "./route.js";
import { TryView } from "./try.js";

/**
 * @typedef {import("./api.js").Policy} Policy
 * @typedef {import("./route.js").Route} Route
 * @typedef {object} View
 * @property {HTMLElement} element
 * @property {(policy: Policy, route: Route) => void} [show] Called when the route or the policy changes.
 * @property {() => any} [refresh] Called at each poll.
 * @property {(previousId?: string) => void} [focusOn] Called when the element with the focus has just gone.
 */

const POLL_MS = 2000;
const TITLES = new Map([["try", "Try"], ["journal", "Journal"], ["counters", "Counters"], ["report", "Report"]]);

const [picker, tabs, about, notices, main] = ["policy", "views", "about", "banners", "view"].map((id) =>
  document.getElementById(id));

/** @type {{store: boolean, policies: import("./api.js").Summary[]} | undefined} */
let server;
/** @type {Error | undefined} Why the server can't be read. */
let outage;
/** @type {{view?: View, policy?: Policy, summary?: import("./api.js").Summary, route?: Route, hash?: string}} */
let shown = {};
/** By a policy's name. Its views are kept, so that a state being edited outlasts a look elsewhere. */
const benches = new Map();
const latest = new Latest();

const newBench = () => ({
  try: new TryView(),
  journal: new JournalView(),
  decision: new DecisionView(),
  counters: new CountersView(),
  report: new ReportView(),
});

/** @returns {View} */
function viewFor(bench, summary, route) {
  if (route.view !== "report" && !bench.policy.decides) {
    const toReport = h("a", { href: link({ policy: route.policy, view: "report" }) }, "See the graph in its report");
    const text = "It takes observations and makes no decisions, so it has no state to try and no journal.";
    return { element: emptyState("This policy only keeps a graph", text, toReport) };
  }
  if (route.view === "try" || route.view === "counters") return bench[route.view];
  if (!summary.has_journal) return { element: noStore(route.view) };
  return route.view === "report" ? bench.report : route.id ? bench.decision : bench.journal;
}

/** @param {import("./api.js").Summary} [summary] */
const drawBanners = (summary) => patch(notices, banners(outage, summary, benches.get(summary?.name)?.rollback));

/** Without the store the last answer stands, as it does for the server's own decisions. */
async function checkRollback(summary) {
  const bench = benches.get(summary.name);
  const canRollBack = summary.has_baseline && summary.has_journal;
  bench.rollback = canRollBack ? await api.rollback(summary.name).catch(() => bench.rollback) : undefined;
  if (shown.route?.policy === summary.name) drawBanners(summary);
}

/** @param {Policy} [policy] */
const viewsOf = (policy) => [...TITLES.keys()].filter((view) => view !== "counters" || policy?.counters.length);

function drawHeader(summary, route) {
  patch(picker, server.policies.map(({ name }) => h("option", { value: name }, name)));
  if (picker.value !== route.policy) picker.value = route.policy;
  patch(tabs, summary && viewsOf(benches.get(summary.name).policy).map((view) =>
    h("a", { href: link({ policy: route.policy, view }), "aria-current": view === route.view && "page" }, TITLES.get(view))));
  patch(about, summary && [
    summary.description && h("span.description", { title: summary.description }, summary.description),
    summary.profile && badge(`profile ${summary.profile}`),
    h("code", { title: `The policy's hash: ${summary.policy}` }, summary.policy.slice(0, 8)),
  ]);
  document.title = summary ? `${summary.name} · ${TITLES.get(route.view)} · Outweigh` : "Outweigh";
}

/** Brings the page in line with the URL and with what the server last said. */
async function draw() {
  latest.drop();
  const route = currentRoute();
  route.policy ??= server?.policies[0]?.name;
  const summary = server?.policies.find(({ name }) => name === route.policy);
  drawBanners(summary);
  if (!server) return;
  if (!summary) {
    drawHeader(summary, route);
    shown = {};
    return main.replaceChildren(emptyState("No such policy", `This server has none named “${route.policy ?? ""}”.`));
  }

  if (!benches.has(summary.name)) benches.set(summary.name, newBench());
  const bench = benches.get(summary.name);
  const isCurrent = ["policy", "examples_revision"].every((key) => bench.policy?.[key] === summary[key]);
  if (isCurrent) return drawView(bench, summary, route);
  if (shown.route?.policy !== summary.name) {
    // Another policy's view must not stand under this one's name.
    shown = {};
    main.replaceChildren(h("div.waits", { "aria-busy": "true" }));
  }
  const loaded = (policy) => {
    bench.policy = policy;
    drawView(bench, summary, route);
  };
  await latest.ask(api.policy(summary.name), loaded, (error) => {
    outage = error;
    drawBanners(summary);
  });
}

function drawView(bench, summary, route) {
  const { policy } = bench;
  if (!viewsOf(policy).includes(route.view)) route.view = policy.decides ? "try" : "report";
  drawHeader(summary, route);
  const hash = `${link(route)} ${summary.has_journal}`;
  shown.summary = summary;
  if (policy === shown.policy && hash === shown.hash) return;

  const [view, previous] = [viewFor(bench, summary, route), shown];
  shown = { view, policy, summary, route, hash };
  view.show?.(policy, route);
  if (view === previous.view) return;
  main.replaceChildren(view.element);
  scrollTo(0, 0);
  if (previous.view && document.activeElement === document.body) view.focusOn?.(previous.route.id);
}

/** Each poll waits for the last, so that a slow server gets no queue of them. */
async function poll() {
  try {
    if (document.hidden && server) return;
    try {
      [server, outage] = [await api.policies(), undefined];
    } catch (error) {
      outage = error;
    }
    const before = shown;
    await draw();
    if (outage || !shown.view) return;
    await Promise.all([checkRollback(shown.summary), shown === before && shown.view.refresh?.()]);
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

picker.onchange = () => go({ policy: picker.value, view: currentRoute().view });
addEventListener("hashchange", draw);
poll();
