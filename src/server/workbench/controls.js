// The control for one value of a form.

import { api } from "./api.js";
import { h } from "./dom.js";
import { abridge, plain } from "./format.js";
import { isNumber, parseTyped, pretty, same } from "./json.js";

/**
 * @typedef {import("./schema.js").Shape} Shape
 * @typedef {object} Control
 * @property {HTMLInputElement} input What the label names.
 * @property {HTMLElement} [beside] A second way to set the value.
 * @property {() => any} read The value or a promise of it, and undefined if the control is empty. It fails with a
 *   SyntaxError if what was typed isn't a value.
 */

const MOST_ROWS = 12;
const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;

/** What an empty control stands for. @param {Shape} shape */
export function emptyMeaning({ keywords, nullable }, required) {
  if (required) return nullable ? "null" : "";
  return keywords.default === undefined ? "not set" : `default: ${abridge(plain(keywords.default), 40)}`;
}

/** @returns {Control} */
function choice(shape, value, required) {
  const known = shape.kind === "boolean" ? [true, false] : shape.choices;
  const values = [...(required ? [] : [undefined]), ...known, ...(shape.nullable ? [null] : [])];
  if (!values.some((it) => same(it, value))) values.unshift(value);
  const text = (it) => (it === undefined ? emptyMeaning(shape, false) : plain(it));
  const input = h("select", {}, values.map((it) => h("option", { class: it === undefined && "unset" }, text(it))));
  input.selectedIndex = values.findIndex((it) => same(it, value));
  return { input, read: () => values[input.selectedIndex] };
}

/** @returns {Control} */
function toggle(value) {
  const input = h("input", { type: "checkbox", checked: value });
  return { input, read: () => input.checked };
}

/** A text box, because a browser's number box drops the comma of `1,5`, and changes when scrolled. @returns {Control} */
function number({ kind, keywords }, value) {
  const [min, max] = [keywords.minimum, keywords.maximum].map((it) => (typeof it === "number" ? it : undefined));
  const input = h("input.number", { type: "text", inputmode: min >= 0 && "decimal", autocomplete: "off" });
  input.value = value == null ? "" : JSON.stringify(value);
  const read = () => {
    const text = input.value.trim();
    if (!text) return undefined;
    if (text.includes(",")) throw new SyntaxError("Write a number without commas, such as 1.5 or 1500");
    if (!NUMBER.test(text) || !Number.isFinite(Number(text))) throw new SyntaxError("This isn't a number");
    // The box also takes `.5` and `007`, which aren't JSON.
    return /^-?[1-9]\d*$/.test(text) ? parseTyped(text) : Number(text);
  };
  if (!(max > min && max - min <= 10_000)) return { input, read };

  // The box does all that the slider does, so keyboards and screen readers are spared a second stop.
  const step = kind === "integer" ? 1 : 10 ** Math.floor(Math.log10((max - min) / 100));
  const beside = h("input", { type: "range", min, max, step, tabindex: -1, "aria-hidden": "true" });
  const follow = () => (beside.value = input.value || min);
  beside.oninput = () => (input.value = beside.value);
  input.oninput = follow;
  follow();
  return { input, beside, read };
}

/** A text area, because an input would drop line breaks. @returns {Control} */
function text(value, required) {
  const input = growing(h("textarea", { spellcheck: "false" }), value ?? "");
  return { input, read: () => (input.value || required ? input.value : undefined) };
}

/** @returns {Control} */
export function jsonText(text, mostRows = MOST_ROWS) {
  const input = growing(h("textarea.json", { spellcheck: "false", autocapitalize: "off" }), text, mostRows);
  return { input, read: () => (input.value.trim() ? parseText(input.value) : undefined) };
}

/** JSON is read at once, and anything else by the server, as YAML. */
function parseText(text) {
  try {
    return parseTyped(text);
  } catch {
    return api.yaml(text).catch(({ message, diagnostics: [first] }) => {
      throw new SyntaxError(first?.line ? `Line ${first.line}: ${first.message}` : message);
    });
  }
}

function growing(area, text, mostRows = MOST_ROWS) {
  const fit = () => {
    const rows = area.value.split("\n").reduce((sum, line) => sum + Math.max(1, Math.ceil(line.length / 42)), 0);
    area.rows = Math.min(rows, mostRows);
  };
  area.value = text;
  area.oninput = fit;
  fit();
  return area;
}

/** A value of the wrong type is shown as JSON, so that the form never hides what it sends. @returns {Control} */
export function controlFor(shape, value, required) {
  const { kind } = shape;
  const isEmpty = value === undefined || (value === null && shape.nullable);
  if (kind === "boolean" && required && !shape.nullable && typeof value === "boolean") return toggle(value);
  if (kind === "boolean" || kind === "choice") return choice(shape, value, required);
  if ((kind === "integer" || kind === "number") && (isEmpty || isNumber(value))) return number(shape, value);
  if (kind === "string" && (isEmpty || typeof value === "string")) return text(value, required);
  return jsonText(pretty(value));
}
