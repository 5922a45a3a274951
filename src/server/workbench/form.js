// The fields of a form, made from a schema.

import { controlFor, emptyMeaning } from "./controls.js";
import { h, uniqueId } from "./dom.js";
import { isObject, valueAt } from "./json.js";
import { withCode } from "./parts.js";
import { blank, bounds, shapeOf, variantOf } from "./schema.js";

/** Groups start folded in a form with more values than this. */
const FEW_VALUES = 16;
/** Text with more characters than this gets the form's whole width. */
const SHORT_TEXT = 15;

const size = (value) => (isObject(value) ? Object.values(value).reduce((sum, it) => sum + size(it), 0) : 1);

export class Form {
  #model;
  /** Which groups the user has opened or closed, by path. */
  #unfolded = new Map();
  /** The values that each union has had, by path. */
  #setAside = new Map();

  /** @param {import("./model.js").Model} model */
  constructor(model) {
    this.#model = model;
  }

  /** Keys that the schema doesn't name get a field too, since they are sent. */
  fields(shape, path) {
    const fields = shape.fields(valueAt(this.#model.value, path));
    const known = new Set(fields.map((field) => field.key));
    const others = Object.keys(valueAt(this.#model.value, path)).filter((key) => !known.has(key));
    const all = [...fields, ...others.map((key) => ({ key, shape: shapeOf({}), required: false }))];
    const union = shape;
    return h("div.fields", {}, all.map(({ key, shape, required }) => {
      if (key === union.tag) return this.#tag(union, shape, path);
      const value = valueAt(this.#model.value, [...path, key]);
      const isGroup = shape.kind === "object" && (value == null || isObject(value));
      return isGroup ? this.#group(shape, [...path, key], required) : this.#field(shape, [...path, key], required);
    }));
  }

  /** Picking a tag draws the fields of its variant. What was typed for another variant is kept for a return to it. */
  #tag(union, shape, path) {
    const element = this.#field(shape, [...path, union.tag], true);
    const [input, key] = [element.querySelector("select"), JSON.stringify(path)];
    input.onchange = async () => {
      await this.#model.settled();
      const [known, old] = [{ ...this.#setAside.get(key), ...valueAt(this.#model.value, path) }, element.parentElement];
      this.#setAside.set(key, known);
      this.#model.forget(old);
      this.#model.set(path, variantOf(union, known[union.tag], known));
      const fields = this.fields(union, path);
      old.replaceWith(fields);
      fields.querySelector("select").focus();
    };
    return element;
  }

  #field(shape, path, required) {
    const [value, { description }] = [valueAt(this.#model.value, path), shape.keywords];
    const control = controlFor(shape, value, required);
    const { input } = control;
    input.id = uniqueId();
    input.setAttribute("aria-required", String(required && !shape.nullable));
    const isTyped = input.matches("textarea, .number");
    const isLongText = typeof value === "string" && isTyped && value.length > SHORT_TEXT;
    const isWide = input.matches("textarea.json") ? input.rows > 1 || value === undefined : input.rows > 1 || isLongText;
    const kind = this.#model.baseline === undefined && isTyped && [shape.type || "JSON", bounds(shape)].filter(Boolean);

    // A box has no way to spell null, and JSON text does.
    const nullSwitch = shape.nullable && isTyped && !input.matches(".json") &&
      h("button.null", { "aria-label": `Make ${path.join(".")} null` }, "null");
    const showNull = (isNull) => {
      if (isTyped) input.placeholder = isNull ? "null" : emptyMeaning({ ...shape, nullable: false }, required);
      if (nullSwitch) nullSwitch.setAttribute("aria-pressed", String(isNull));
    };
    showNull(value === null);

    const element = h("div.field", { class: isWide && "tall" },
      h("div.name", {}, h("label", { for: input.id }, path.at(-1)), kind && h("span.kind", {}, kind.join(" "))),
      h("div.control", {}, h("div.box", {}, input, nullSwitch), control.beside),
      description && h("p.hint", { id: uniqueId() }, withCode(description)));
    const row = this.#model.bind(element, path, control, (typed) => {
      // Laying nothing over a param would quietly give the policy's value.
      if (typed === undefined && valueAt(this.#model.baseline, path) !== undefined) throw new SyntaxError("This is empty");
      const settled = typed === undefined && required && shape.nullable ? null : typed;
      showNull(settled === null);
      return settled;
    });
    if (nullSwitch) {
      nullSwitch.onclick = () => {
        const wasNull = valueAt(this.#model.value, path) === null;
        const next = wasNull ? (required ? blank(shape) : undefined) : null;
        input.value = next ?? "";
        row.typo = undefined;
        showNull(!wasNull);
        this.#model.set(path, next);
      };
    }
    return element;
  }

  #group(shape, path, required) {
    const key = JSON.stringify(path);
    const body = h("div");
    const fill = () => {
      this.#model.forget(body);
      body.replaceChildren(isObject(valueAt(this.#model.value, path)) ? this.fields(shape, path) : "");
    };
    const isSet = isObject(valueAt(this.#model.value, path));
    const include = h("input", { type: "checkbox", checked: isSet });
    let setAside = isSet ? undefined : blank(shape);
    include.onchange = () => {
      if (!include.checked) setAside = valueAt(this.#model.value, path);
      this.#model.set(path, include.checked ? setAside : required && shape.nullable ? null : undefined);
      fill();
    };
    const element = h("details.group", { open: this.#unfolded.get(key) ?? size(this.#model.value) <= FEW_VALUES },
      h("summary", { onclick: () => void this.#unfolded.set(key, !element.open) }, path.at(-1)),
      shape.keywords.description && h("p.hint", {}, withCode(shape.keywords.description)),
      (!required || shape.nullable || !isSet) && h("label.include", {}, include, `Include ${path.at(-1)}`),
      body);
    element.setAttribute("aria-label", path.at(-1));
    fill();
    this.#model.rows.push({ path, element });
    return element;
  }
}
