// Edits one JSON value, as a form made from its schema or as text.

import { jsonText } from "./controls.js";
import { h, patch } from "./dom.js";
import { Form } from "./form.js";
import { isObject, overlaid, pretty, same } from "./json.js";
import { Model } from "./model.js";
import { blank, shapeOf } from "./schema.js";

/** @typedef {import("./json.js").Path} Path */

const MOST_RAW_ROWS = 28;

export class Editor {
  /** The switch between form and JSON, for the owner to place. */
  modes = h("div.modes", { role: "group" });

  #name;
  #changed;
  #model;
  #form;
  #schema;
  /** @type {import("./schema.js").Shape} */
  #shape;
  #isRaw = false;
  /** The last valid text and its value, so that YAML is still YAML after a look at the form. */
  #typed;
  #body = h("div");
  #refusal = h("div.notices");

  element = h("div.editor", {}, this.#refusal, this.#body);

  /** @param {string} name @param {() => void} changed Called after each edit by the user. */
  constructor(name, changed) {
    this.#name = name;
    this.#changed = () => {
      if (!this.typos.length) patch(this.#refusal);
      changed();
    };
    this.#model = new Model(this.#changed);
    this.#form = new Form(this.#model);
    this.modes.setAttribute("aria-label", `Edit ${name} as`);
  }

  get value() {
    return this.#model.value;
  }

  /** Controls whose text isn't a value, so that `value` is behind what is shown. */
  get typos() {
    const rows = this.#model.rows.filter((row) => row.typo);
    return rows.map(({ path, typo }) => ({ message: `\`${path.join(".") || this.#name}\`: ${typo}` }));
  }

  /**
   * A form that is drawn again loses the caret and any unfinished text, so it is left alone if nothing has changed.
   * @param {any} [baseline] What the value is laid over, and differences are marked from.
   */
  show(schema, value, baseline) {
    const isSame = same(schema, this.#schema) && same(baseline, this.#model.baseline);
    if (isSame && value !== undefined && same(value, this.value)) return;
    [this.#schema, this.#shape, this.#model.baseline] = [schema, shapeOf(schema), baseline];
    this.load(value === undefined ? blank(this.#shape) : value);
  }

  load(value) {
    this.#model.value = value;
    this.#draw();
  }

  /** @param {string[]} messages */
  blame(messages) {
    this.#model.blame(messages);
  }

  /** Draws the eye to a field that was changed from elsewhere. @param {Path} path */
  highlight(path) {
    const element = this.#model.rows.find((row) => same(row.path, path))?.element;
    if (!element) return;
    for (let group = element.closest("details"); group; group = group.parentElement.closest("details")) {
      group.open = true;
    }
    element.classList.add("flash");
    // Only its card scrolls: the page stays on whatever was clicked.
    const card = element.closest("section");
    const [field, frame] = [element, card].map((it) => it.getBoundingClientRect());
    if (field.top < frame.top || field.bottom > frame.bottom) card.scrollTop += field.top - frame.top - frame.height / 2;
  }

  #draw() {
    const mode = (text, isRaw) =>
      h("button", { "aria-pressed": String(this.#isRaw === isRaw), onclick: () => this.#switchTo(isRaw) }, text);
    patch(this.modes, mode("Form", false), mode("JSON", true));
    patch(this.#refusal);
    this.#model.rows = [];
    const isForm = !this.#isRaw && this.#shape.kind === "object" && isObject(this.value);
    this.#body.replaceChildren(isForm ? this.#form.fields(this.#shape, []) : this.#raw());
    this.#model.markChanges();
  }

  /** Text that isn't a value yet has no other form, so it stays until it is mended or given up. */
  async #switchTo(isRaw, discards = false) {
    await this.#model.settled();
    if (isRaw === this.#isRaw) return;
    if (this.typos.length && !discards) {
      return patch(this.#refusal, h("div.notice.warn.inline", { role: "alert" },
        h("p", {}, "Some text isn't valid yet. Mend it first, or discard it."),
        h("button", { onclick: () => this.#switchTo(isRaw, true) }, "Discard it")));
    }
    this.#isRaw = isRaw;
    this.#draw();
    this.#changed();
  }

  #raw() {
    const isAsTyped = this.#typed && this.#typed.value === this.value;
    const control = jsonText(isAsTyped ? this.#typed.text : pretty(this.value), MOST_RAW_ROWS);
    control.input.setAttribute("aria-label", `${this.#name} as JSON`);
    const element = h("div.raw", {}, control.input, h("p.hint", {}, "JSON or YAML."));
    this.#model.bind(element, [], control, (typed) => {
      if (typed === undefined) throw new SyntaxError("This is empty");
      const isPlain = this.#shape.kind === "object" && !(typed === null && this.#shape.nullable);
      if (isPlain && !isObject(typed)) throw new SyntaxError("This must be an object");
      const { baseline } = this.#model;
      this.#typed = { text: control.input.value, value: baseline === undefined ? typed : overlaid(baseline, typed) };
      return this.#typed.value;
    });
    return element;
  }
}
