// The values that a decision worked with: counters, what was learned, features and calls of `debug`.

import { h } from "./dom.js";
import { abridge, brief, count, signed } from "./format.js";
import { card, facts } from "./parts.js";
import { flow } from "./yaml.js";

/** Values for each option are shown for this many of the best. */
const MOST_OPTIONS = 6;
/** The share of its limit from which a counter is marked. */
const NEAR = 0.8;

const value = (it) => h("code", {}, abridge(flow(typeof it === "number" ? Number(it.toPrecision(12)) : it), 300));

function reading({ option, value, limit, rule }) {
  const share = limit ? value / limit : Number(value > 0);
  const tone = share >= 1 ? "bad" : share >= NEAR ? "warn" : "accent";
  return h("div.reading", {},
    h("span", {}, option !== null && h("span.soft", {}, abridge(option, 40), " "), h("b", {}, brief(value)), ` of ${brief(limit)}`),
    h("span.kind", {}, rule),
    h("span.track", { class: tone }, h("i", { style: { width: `${100 * Math.max(0, Math.min(share, 1))}%` } })));
}

/** A value without a limit is listed only if it isn't 0. @param {import("./api.js").Declaration[]} declarations */
export function counterCard({ limits }, declarations) {
  if (!limits?.length) return null;
  const byName = (isWanted) => [...Map.groupBy(limits.filter(isWanted), (it) => it.name)];
  const limited = ([name, all]) => {
    const declaration = declarations.find((it) => it.name === name);
    return h("div.counter", { "data-key": name, role: "group", "aria-label": name },
      h("h3", { title: declaration?.description || declaration?.source }, name), all.map(reading));
  };
  const listed = ([name, all]) => [name, all.map((it) => `${it.option ?? ""} ${brief(it.value)}`.trim()).join(", ")];
  const others = byName((it) => it.limit === null && it.value !== 0).map(listed);
  const idle = byName(() => true).filter(([, all]) => all.every((it) => it.limit === null && it.value === 0));
  return card("Counters", null, byName((it) => it.limit !== null).map(limited),
    others.length > 0 && [h("h3", {}, "No limit was found for"), facts(others)],
    h("p.hint.after", {}, idle.length > 0 && `At 0: ${idle.map(([name]) => name).join(", ")}. `,
      "A limit is the value at which the named rule steps in, if all else stays the same."));
}

export function learnedCard({ steps }, labels) {
  const learned = steps.filter((step) => step.evidence).sort((left, right) => left.option - right.option);
  if (!learned.length) return null;
  const row = ({ option, kind, value, evidence: { outcomes, spread, mattered = [] } }) =>
    h("tr", {},
      h("th", { scope: "row" }, abridge(labels[option], 40)),
      h("td", {}, kind === "scale" ? `×${brief(value)}` : signed(value), h("span.soft", {}, ` ± ${brief(spread)}`)),
      h("td", {}, outcomes),
      h("td.words", {}, mattered.map(([input, added]) => `${input} ${signed(added)}`).join(", ")));
  const headings = ["Option", "Learned", "Outcomes", "What mattered"];
  return card("What was learned", h("span.hint", {}, `from ${count(learned[0].evidence.all_outcomes, "outcome")}`),
    h("div.scrolls", {}, h("table.plain", {},
      h("thead", {}, h("tr", {}, headings.map((it, at) => h("th", { scope: "col", class: at === 3 && "words" }, it)))),
      h("tbody", {}, learned.slice(0, MOST_OPTIONS).map(row)))));
}

export function featureCard({ features = {}, option_features: perOption = {} }, labels) {
  const [general, rows] = [Object.entries(features), Object.entries(perOption)];
  const row = ([name, values]) =>
    h("tr", {}, h("th", { scope: "row" }, name), values.slice(0, MOST_OPTIONS).map((it) => h("td", {}, value(it))));
  return general.length + rows.length > 0 && card("Features", null,
    facts(general.map(([name, it]) => [name, value(it)])),
    rows.length > 0 && h("div.scrolls", {}, h("table.plain.features", {},
      h("thead", {}, h("tr", {}, h("td"), labels.slice(0, MOST_OPTIONS).map((it) => h("th", { scope: "col" }, abridge(it, 40))))),
      h("tbody", {}, rows.map(row)))));
}

export function debugCard({ debug = [] }, labels) {
  const values = ({ values, times }) =>
    [values.map((it, at) => [at > 0 && ", ", value(it)]), times > values.length && ` and ${times - values.length} more`];
  const item = (runs) => {
    const [{ call, file, line, name }] = runs;
    const best = runs.toSorted((left, right) => left.option - right.option).slice(0, MOST_OPTIONS);
    return h("li", {}, h("code", {}, h("b", {}, call)), h("p.place", {}, `${file}:${line}, in ${name}`),
      best.map((run) => h("div", {}, h("span.soft", {}, run.option === null ? "=" : labels[run.option], " "), values(run))));
  };
  const calls = Map.groupBy(debug, ({ call, file, line, name }) => JSON.stringify([call, file, line, name]));
  return debug.length > 0 && card("Debug", null, h("ul.reasons", {}, [...calls.values()].map(item)));
}
