// What each scorer and rule gave each option, as a table.

import { h } from "./dom.js";
import { abridge, brief, signed } from "./format.js";

/** @typedef {{name: string, kind: string, option: number, value: number | null, weight: number | null,
 *   score: number, ignored?: boolean}} Step */

/**
 * A step in words, and how hard it pulls. In a product that is the factor's logarithm, so that ×2 and ×0.5 look alike;
 * in a sum it is what the step added to the score `before` it.
 */
function effect({ kind, value, weight, score, ignored }, before, multiplies) {
  const amount = (it) => ({ text: signed(it), pull: it });
  const pull = (factor) => (multiplies ? Math.log2(Math.max(factor, 1 / 16)) : score - before);
  const factor = (it) => ({ text: `×${brief(it)}`, pull: pull(it) });
  if (kind === "scorer") return multiplies ? factor(value ** weight) : amount(value * weight);
  if (kind === "add") return amount(value);
  if (kind === "scale") return factor(value);
  return { text: ignored ? "ignored force" : kind, pull: 0, verb: ignored ? "ignored" : kind };
}

/**
 * @param {{steps: Step[], ranking: any[], choice: string | null}} explanation
 * @param {string[]} labels @param {number[]} columns Indexes into the ranking.
 * @param {import("./api.js").Declaration[]} declarations
 * @param {(rows: HTMLElement[]) => HTMLElement[]} limit Cuts a long table short.
 */
export function contributionTable({ steps, ranking, choice, combine }, labels, columns, declarations, limit) {
  const multiplies = combine === "product";
  const [actors, scores] = [new Map(), new Map()];
  let strongest = Number.MIN_VALUE;
  for (const step of steps.filter((step) => columns.includes(step.option))) {
    const key = `${step.kind === "scorer" ? "scorer" : "rule"} ${step.name}`;
    if (!actors.has(key)) actors.set(key, { ...step, key, cells: columns.map(() => []) });
    const given = effect(step, scores.get(step.option) ?? 0, multiplies);
    scores.set(step.option, step.score);
    actors.get(key).cells[columns.indexOf(step.option)].push(given);
    strongest = Math.max(strongest, Math.abs(given.pull));
  }
  const moves = (actor) => actor.kind !== "scorer" || actor.cells.flat().some(({ pull }) => pull);
  const idle = [...actors.values()].filter((actor) => !moves(actor)).map((actor) => actor.name);
  const descriptions = new Map(declarations.map((it) => [`${it.kind} ${it.name}`, it.description]));
  const isRule = (name) => descriptions.has(`rule ${name}`) || descriptions.has(`review ${name}`);

  const given = ({ text, pull, verb }) =>
    h("div.given", { class: verb ?? (pull > 0 ? "up" : pull < 0 ? "down" : "level") },
      h("i", { style: { width: `${(100 * Math.abs(pull)) / strongest}%` } }), h("span", {}, text));
  const row = ({ key, name, kind, weight, cells }) =>
    h("tr", { "data-key": key },
      h("th", { scope: "row", title: descriptions.get(key) || null }, name, " ",
        h("span.kind", {}, kind !== "scorer" ? isRule(name) && "rule" : weight !== 1 && `weight ${brief(weight)}`)),
      cells.map((cell) => h("td", {}, cell.map(given))));
  const tone = (at) => (ranking[at].vetoed_by ? "vetoed" : at === 0 && choice !== null && "chosen");
  const heading = (at) => h("th", { scope: "col", class: tone(at), title: labels[at] }, abridge(labels[at], 60));
  return [
    h("div.scrolls", { tabindex: 0, role: "group", "aria-label": "Table of contributions" },
      h("table.contributions", {},
        h("thead", {}, h("tr", {}, h("td"), columns.map(heading))),
        h("tbody", {}, limit([...actors.values()].filter(moves).map(row))),
        h("tfoot", {}, h("tr", {}, h("th", { scope: "row" }, "Score"),
          columns.map((at) => h("td", { class: tone(at) }, brief(ranking[at].score))))))),
    idle.length > 0 && h("p.hint", {}, `No effect: ${abridge(idle.join(", "), 300)}`),
  ];
}
