// One explanation (schemas/explanation.schema.json), for a state being tried or for a past decision.

import { contributionTable } from "./contributions.js";
import { h, patch } from "./dom.js";
import { flipList } from "./flips.js";
import { abridge, brief, optionLabels } from "./format.js";
import { same } from "./json.js";
import { badge, card, facts, withCode } from "./parts.js";
import { ruleItem, rulesOf } from "./rules.js";
import { counterCard, debugCard, featureCard, learnedCard } from "./values.js";

/** How many items each list starts with, and how many more each click adds. */
const FIRST = { options: 6, flips: 5, reasons: 8, contributions: 20, "fired rules": 12, "other rules": 8 };
const MORE = 50;
const COLUMNS = 5;
/** With more fired rules than this, their sources start folded. */
const FEW_RULES = 3;

/** One paragraph for each policy that the choice went on to ask. */
function innerSummaries({ then }) {
  if (!then) return [];
  const line = h("p.summary", {}, "Then ", h("b", {}, then.choice ?? "nothing"), ". ", withCode(then.summary));
  return [line, ...innerSummaries(then)];
}

export class ExplanationView {
  #own = h("div.stack");
  element = h("div.explanation", {}, this.#own);

  /** The view of the decision that the choice went on to ask for. @type {ExplanationView | undefined} */
  #inner;
  #actions;
  #shown;
  #limits = { ...FIRST };
  #firstColumn = 0;

  /** @param {{flip: (path: string[], value: any) => void, whyNot?: (id: string | undefined) => void}} actions */
  constructor(actions) {
    this.#actions = actions;
  }

  /**
   * @param {{explanation: any, sources: import("./api.js").Sources, path?: string[]}} shown `path` has the ids of the
   *   options that lead to an inner policy.
   */
  show({ explanation, sources, path = [] }) {
    const { name, declarations } = sources.inner.find((it) => same(it.path, path)) ?? sources;
    const asked = path.length > 0 && `${path.at(-1)} asked ${name}`;
    this.#shown = { explanation, declarations, counters: sources.counters, asked };
    this.#draw();
    if (!explanation.then) return this.#inner?.element.remove();
    this.#inner ??= new ExplanationView({ flip: this.#actions.flip });
    this.#inner.show({ explanation: explanation.then, sources, path: [...path, explanation.choice] });
    if (!this.#inner.element.parentNode) this.element.append(this.#inner.element);
  }

  #draw() {
    const { explanation, declarations, counters, asked } = this.#shown;
    const { flips, reasons, outputs } = explanation;
    const labels = optionLabels(explanation.ranking);
    const rules = rulesOf(explanation, declarations);
    const [fired, others] = [true, false].map((did) => rules.filter((rule) => rule.fired === did));
    const reason = ({ rule, option, text }) =>
      h("li", {}, option != null && h("b", {}, `${option}: `), text, " ", h("span.kind", {}, rule));
    const ruleCard = (title, list, key, open) =>
      card(title, badge(list.length), !list.length && h("p.soft", {}, "None."),
        this.#first(key, list).map((rule) => ruleItem(rule, labels, open)), this.#more(key, list.length));
    const contributions = this.#contributions(labels);
    const isWide = labels.length > 3 || labels.join("").length > 36;

    patch(this.#own,
      asked && h("h2.asked", {}, asked),
      this.#verdict(labels),
      isWide && contributions,
      h("div.pair", {},
        h("div.stack", {},
          !isWide && contributions,
          learnedCard(explanation, labels),
          debugCard(explanation, labels),
          rules.length > 0 && ruleCard("Fired", fired, "fired rules", fired.length <= FEW_RULES),
          featureCard(explanation, labels),
          others.length > 0 && ruleCard("Did not fire", others, "other rules", false)),
        h("div.stack", {},
          flips && card("What would flip it", null, flipList(this.#first("flips", flips), this.#actions.flip),
            this.#more("flips", flips.length)),
          counterCard(explanation, counters),
          reasons.length > 0 && card("Reasons", null, h("ul.reasons", {}, this.#first("reasons", reasons).map(reason)),
            this.#more("reasons", reasons.length)),
          Object.keys(outputs).length > 0 && card("Outputs", null, facts(Object.entries(outputs))))));
  }

  #first(key, items) {
    return items.slice(0, this.#limits[key]);
  }

  /** It turns into "Show fewer" and doesn't vanish, which would lose the keyboard's place. */
  #more(key, total) {
    const hidden = total - this.#limits[key];
    const onclick = () => {
      this.#limits[key] = hidden > 0 ? this.#limits[key] + MORE : FIRST[key];
      this.#draw();
    };
    const text = hidden <= 0 ? "Show fewer" : hidden > MORE ? `Show ${MORE} of ${hidden} more` : `Show ${hidden} more`;
    return total > FIRST[key] && h("button.quiet.more", { onclick, "aria-label": `${text} ${key}` }, text);
  }

  #verdict(labels) {
    const { choice, option, confidence, probability, summary, forced_by, tie, error, ranking } = this.#shown.explanation;
    const figure = (name, value) => h("div.figure", {}, h("span.kind", {}, name), h("b", {}, brief(value)));
    const data = Object.entries(option ?? {}).map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join(" · ");
    return h("section.verdict", { "aria-label": this.#shown.asked || "Decision" },
      h("div.verdict-head", {},
        h("div", {},
          h("span.kind", {}, "Choice"),
          h("div.card-head", {},
            h("h2.choice", { class: choice === null && "none" }, choice ?? "Nothing"),
            forced_by && badge(`forced by ${forced_by}`, "warn"), tie && badge("tie", "warn"),
            error && badge("fault", "bad"),
            data && h("span.place", {}, abridge(data, 200)))),
        probability < 1 && figure("Probability", probability),
        confidence !== null && figure("Confidence", confidence)),
      h("p.summary", {}, withCode(summary)),
      innerSummaries(this.#shown.explanation),
      this.#ranking(labels),
      this.#more("options", ranking.length));
  }

  #ranking(labels) {
    const { ranking, choice, why_not: whyNot } = this.#shown.explanation;
    const shown = this.#first("options", ranking);
    const scores = shown.map((it) => it.score);
    const [low, high] = [Math.min(0, ...scores), Math.max(0, ...scores)];
    const share = (length) => `${(100 * length) / (high - low || 1)}%`;
    const ask = this.#actions.whyNot;
    const row = ({ id, score, vetoed_by }, at) => {
      // The question is about an id, so only the best of the options that share one has the button.
      const canAsk = ask && id !== choice && ranking.findIndex((it) => it.id === id) === at;
      const isAsked = Boolean(canAsk) && whyNot?.option === id;
      return h("li", { "data-key": labels[at], class: vetoed_by ? "vetoed" : at === 0 && choice !== null && "chosen" },
        h("span.option", {}, h("span.id", {}, labels[at]), vetoed_by && [" ", badge(`vetoed by ${vetoed_by}`, "bad")]),
        h("span.track", {}, h("i", { style: { left: share(Math.min(score, 0) - low), width: share(Math.abs(score)) } })),
        h("span.score", {}, brief(score)),
        canAsk && h("button.quiet", {
          "aria-label": `Why not ${id}?`,
          "aria-expanded": String(isAsked),
          onclick: () => ask(isAsked ? undefined : id),
        }, "Why not?"),
        isAsked && h("div.why-not", {},
          h("ul", {}, whyNot.obstacles.map((text) => h("li", {}, withCode(text)))),
          flipList(whyNot.flips.slice(0, FIRST.flips), this.#actions.flip)));
    };
    return h("ol.ranking", { "aria-label": "Ranking", class: ask && "asks" }, shown.map(row));
  }

  /** The leader stays in view while the others are paged, since it is what they are compared with. */
  #contributions(labels) {
    const { explanation, declarations } = this.#shown;
    if (!explanation.steps.length) return null;
    const [rivals, page] = [labels.length - 1, COLUMNS - 1];
    if (this.#firstColumn >= rivals) this.#firstColumn = 0;
    const [from, to] = [this.#firstColumn, Math.min(this.#firstColumn + page, rivals)];
    const columns = [0, ...Array.from({ length: to - from }, (_, at) => from + at + 1)];
    const turn = (name, text, first, isPossible) => h("button.quiet", {
      "aria-label": name,
      "aria-disabled": String(!isPossible),
      onclick: () => {
        if (isPossible) this.#firstColumn = first;
        this.#draw();
      },
    }, text);
    const places = from === 0 ? `1–${to + 1}` : to - from === 1 ? `1 and ${to + 1}` : `1 and ${from + 2}–${to + 1}`;
    const pager = rivals > page && h("span.pager.soft", {}, `${places} of ${labels.length}`,
      turn("Earlier options", "‹", from - page, from > 0), turn("Later options", "›", to, to < rivals));

    let rows = 0;
    const table = contributionTable(explanation, labels, columns, declarations, (all) => {
      rows = all.length;
      return this.#first("contributions", all);
    });
    return card("Contributions", pager, table, this.#more("contributions", rows));
  }
}
