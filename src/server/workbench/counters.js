// The present values of a policy's counters, by key.

import { api, Latest } from "./api.js";
import { h, patch } from "./dom.js";
import { abridge, brief, plain } from "./format.js";
import { card, failure, source } from "./parts.js";

const MOST_KEYS = 20;

/** @param {import("./api.js").Declaration} declaration @param {{key: any, value: number}[]} values The largest first. */
function counterCard(declaration, values) {
  const shown = values.slice(0, MOST_KEYS);
  const row = ({ key, value }) =>
    h("li", {},
      h("span", {}, key === null ? "all" : abridge(plain(key), 80)),
      h("span.track.accent", {}, h("i", { style: { width: `${Math.max(0, (100 * value) / (shown[0].value || 1))}%` } })),
      h("span.score", {}, brief(value)));
  return card(declaration.name, values.length > MOST_KEYS && h("span.hint", {}, `the largest ${MOST_KEYS} keys`),
    h("div.stack", {},
      declaration.description && h("p.hint", {}, declaration.description),
      shown.length ? h("ol.ranking", {}, shown.map(row)) : h("p.soft", {}, "Every key is at 0."),
      source(declaration.source)));
}

export class CountersView {
  /** @type {import("./api.js").Policy} */
  #policy;
  #cards = h("div.charts.waits");
  #latest = new Latest(this.#cards);

  element = h("div.stack", {},
    h("div.toolbar", {}, h("h2", {}, "Counters"),
      h("p.hint", {}, "A limit may depend on the state. Try a state with live data to see its counters against their limits.")),
    this.#cards);

  show(policy) {
    this.#policy = policy;
    this.#latest.wait();
    this.refresh();
  }

  refresh() {
    const { name, counters: declared } = this.#policy;
    const done = ({ counters }) =>
      patch(this.#cards, declared.map((it) => counterCard(it, counters.filter((value) => value.name === it.name))));
    return this.#latest.ask(api.counters(name, { limit: MOST_KEYS + 1 }), done,
      (error) => patch(this.#cards, failure("The counters can't be read", error)));
  }
}
