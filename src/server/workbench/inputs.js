// The forms for all that a decision is made from. Together they hold what a test case does.

import { h, patch } from "./dom.js";
import { Editor } from "./editor.js";
import { changes, isEmpty, overlaid, withChanges } from "./json.js";
import { badge, card } from "./parts.js";
import { schemaFor } from "./schema.js";

/**
 * @typedef {{state?: any, profile?: string, params?: object, seed?: number, time?: number | string,
 *   session?: string, counters?: object, history?: any}} Inputs
 */

/** How the server starts a message about a param. */
const IN_PARAMS = "in the params: ";
const CASE_KEYS = ["profile", "params", "time", "seed", "counters", "history"];
const LIVE_KEYS = ["params", "time", "seed", "session"];
const HISTORY = { type: ["array", "object"] };

/** The inputs that apply to a test case, or to live data, without those that are empty. @returns {Inputs} */
export function inputsOf(given, isLive = false) {
  const keys = (isLive ? LIVE_KEYS : CASE_KEYS).filter((key) => !isEmpty(given[key]));
  return { state: given.state, ...Object.fromEntries(keys.map((key) => [key, given[key]])) };
}

function settingsSchema(isLive) {
  const seed = { type: "integer", minimum: 0, default: 0, description: "Fixes what exploration draws." };
  const description = `What rules read as \`now\`, in Unix seconds or as 2030-01-31T09:00:00Z. ${isLive ? "The present" : 0} if not set.`;
  const session = { type: "string", description: "Its stored decisions are `history.session`." };
  return { properties: { seed, time: { type: ["number", "string"], description }, ...(isLive && { session }) } };
}

function panel(title, mark, hint, editor, modes = editor.modes) {
  return h("section", { "aria-label": title }, h("details.panel", {},
    h("summary", {}, h("h2", {}, title), mark),
    hint && h("div.card-head", {}, h("p.hint", {}, hint), modes),
    editor.element));
}

export class InputsView {
  /** @type {import("./api.js").Policy} */
  #policy;
  #isLive = false;
  /** Those that have no form, and the params as they were given until their form is edited. @type {Inputs} */
  #given = {};
  #marks = { params: h("span"), counters: h("span"), history: h("span"), settings: h("span") };
  #editors;
  #panels;

  /** @param {HTMLElement[]} choosers What stands above the state. @param {() => void} changed */
  constructor(choosers, changed) {
    const edited = () => {
      this.#mark();
      changed();
    };
    const params = new Editor("Params", () => {
      this.#given.params = withChanges({}, this.paramEdits);
      edited();
    });
    const [state, counters, history, settings] =
      ["State", "Counters", "History", "Seed and time"].map((name) => new Editor(name, edited));
    this.#editors = { state, params, counters, history, settings };
    this.#panels = {
      params: panel("Params", this.#marks.params, "Changes are never saved.", params),
      counters: panel("Counter values", this.#marks.counters, "Each is 0 if not set.", counters),
      history: panel("History", this.#marks.history, "Earlier decisions, oldest first.", history, null),
      settings: panel("Seed and time", this.#marks.settings, null, settings),
    };
    this.element = h("div.side", {}, card("State", state.modes, choosers, state.element), Object.values(this.#panels));
  }

  /** All that the forms hold, whether or not it applies at present. @returns {Inputs} */
  get all() {
    const { state, counters, history, settings } = this.#editors;
    const { profile, params, session } = this.#given;
    const kept = { profile, params, session: this.#isLive ? undefined : session };
    return { ...kept, ...settings.value, state: state.value, counters: counters.value, history: history.value };
  }

  get value() {
    return inputsOf(this.all, this.#isLive);
  }

  get paramEdits() {
    return changes(this.#policy.params, this.#editors.params.value);
  }

  get typos() {
    const shown = Object.entries(this.#editors).filter(([name]) => !this.#panels[name]?.hidden);
    return shown.flatMap(([, editor]) => editor.typos);
  }

  /**
   * @param {import("./api.js").Policy} policy Under the profile of the inputs.
   * @param {Inputs} inputs @param {boolean} discards Whether unfinished text gives way, even to the same value.
   */
  show(policy, inputs, isLive, discards) {
    [this.#policy, this.#isLive, this.#given] = [policy, isLive, { ...inputs }];
    const { state, params, counters, history, settings } = this.#editors;
    const counter = ({ name, description }) => [name, { type: "number", default: 0, description }];
    const present = (keys) => Object.fromEntries(keys.filter((key) => inputs[key] != null).map((key) => [key, inputs[key]]));
    state.show(policy.state_schema, inputs.state);
    params.show(schemaFor(policy.params), overlaid(policy.params, inputs.params ?? {}), policy.params);
    counters.show({ properties: Object.fromEntries(policy.counters.map(counter)) }, inputs.counters ?? {});
    history.show(HISTORY, inputs.history ?? []);
    settings.show(settingsSchema(isLive), present(isLive ? ["seed", "time", "session"] : ["seed", "time"]));
    for (const editor of Object.values(this.#editors)) if (discards && editor.typos.length) editor.load(editor.value);
    this.#panels.params.hidden = isEmpty(params.value);
    this.#panels.counters.hidden = isLive || (!policy.counters.length && isEmpty(inputs.counters));
    this.#panels.history.hidden = isLive || (!policy.reads_history && isEmpty(inputs.history));
    this.#mark();
  }

  /** Puts each of the server's messages under its field. @param {string[]} messages */
  blame(messages) {
    const ofParams = messages.filter((it) => it.startsWith(IN_PARAMS)).map((it) => it.slice(IN_PARAMS.length));
    for (const [name, editor] of Object.entries(this.#editors)) editor.blame(name === "params" ? ofParams : messages);
  }

  /** @param {string[]} path A field of the state to draw the eye to. */
  highlight(path) {
    this.#editors.state.highlight(path);
  }

  focusParams() {
    this.#panels.params.querySelector("summary").focus({ preventScroll: true });
  }

  /** A folded panel still says that it holds something. */
  #mark() {
    const edits = this.paramEdits.length;
    patch(this.#marks.params, edits > 0 && badge(`${edits} changed`, "warn"));
    for (const name of ["counters", "history", "settings"]) {
      patch(this.#marks[name], !isEmpty(this.#editors[name].value) && badge("set", "accent"));
    }
  }
}
