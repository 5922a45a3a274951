// What the page says above every view: an outage, an edit that doesn't load, a rollback and a trial.

import { h } from "./dom.js";
import { link } from "./route.js";

function rollbackBanner(policy, { baseline, alert, id }) {
  return h("div.notice.warn", { "data-key": "rollback" },
    h("strong", {}, `Rolled back: ${baseline.name} (${baseline.file}) decides until this policy is resumed`),
    h("p", {},
      alert && ["The alert ", h("code", {}, alert.name), " set it off, at the outcome of ",
        h("a", { href: link({ policy, view: "journal", id }) }, "this decision"), alert.reason && `: ${alert.reason}`, ". "],
      "Try still shows what this policy itself would choose."));
}

/** @param {Error | undefined} outage @param {import("./api.js").Summary} [summary] */
export function banners(outage, summary, rollback) {
  const { name, problem, candidate } = summary ?? {};
  return [
    outage && h("div.notice.bad", { "data-key": "outage" }, h("strong", {}, "Can't reach the server"),
      h("p", {}, `${outage.message} What is shown may be out of date. Trying again…`)),
    problem && h("div.notice.bad", { "data-key": "problem" },
      h("strong", {}, "The latest edit doesn't load, so the last good policy still serves"),
      h("pre", { tabindex: 0 }, problem)),
    rollback?.rolled_back && rollbackBanner(name, rollback),
    candidate && h("div.notice", { "data-key": "candidate" }, h("p", {},
      "The candidate ", h("strong", {}, candidate.name), " ", h("code", {}, candidate.policy.slice(0, 8)),
      candidate.share === null
        ? " runs in shadow: its choices are only recorded."
        : ` takes ${candidate.share}% of sessions.`)),
  ];
}
