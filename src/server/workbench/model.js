// A JSON value that is being edited, and the controls that are bound to its parts.

import { h, patch, uniqueId } from "./dom.js";
import { same, valueAt, withValue } from "./json.js";
import { withCode } from "./parts.js";

/**
 * @typedef {import("./json.js").Path} Path
 * @typedef {{path: Path, element: HTMLElement, input?: HTMLElement, message?: HTMLElement, typo?: string,
 *   reading?: Promise<void>}} Row
 */

export class Model {
  /** Never changed in place, so it may be shared. */
  value;
  /** What to mark differences from. */
  baseline;
  /** @type {Row[]} */
  rows = [];

  #changed;

  /** @param {() => void} changed Called after each edit by the user. */
  constructor(changed) {
    this.#changed = changed;
  }

  /** @param {Path} path */
  set(path, value) {
    this.value = withValue(this.value, path, value);
    this.markChanges();
    this.#changed();
  }

  /** Resolves once all that has been typed is in `value`, or is known to be invalid. */
  settled() {
    return Promise.all(this.rows.map((row) => row.reading));
  }

  /** Unbinds the controls inside an element. */
  forget(element) {
    this.rows = this.rows.filter((row) => !element.contains(row.element));
  }

  markChanges() {
    if (this.baseline === undefined) return;
    for (const { path, element } of this.rows) {
      element.classList.toggle("changed", !same(valueAt(this.value, path), valueAt(this.baseline, path)));
    }
  }

  /** Puts each message under the field that it starts by naming. @param {string[]} messages */
  blame(messages) {
    for (const { path, input, message, typo } of this.rows.filter((row) => row.input)) {
      const name = `\`${path.join(".")}`;
      const text = typo ?? messages.find((it) => ["`", ".", "["].some((next) => it.startsWith(name + next)));
      input.setAttribute("aria-invalid", String(Boolean(text)));
      patch(message, text && withCode(text));
    }
  }

  /** Makes typing in `control` set the value at `path`. @param {(value: any) => any} settle */
  bind(element, path, { input, read }, settle) {
    const message = h("p.wrong", { id: uniqueId() });
    const row = { path, element, input, message };
    element.append(message);
    input.setAttribute("aria-describedby", [...element.querySelectorAll("p[id]")].map((it) => it.id).join(" "));
    element.oninput = () => {
      const text = input.value;
      // YAML is read by the server, and by then there may be other text, or another form.
      const isCurrent = () => input.value === text && this.rows.includes(row);
      const accept = (typed) => {
        const value = settle(typed);
        row.typo = undefined;
        this.set(path, value);
      };
      const refuse = (error) => {
        if (!(error instanceof SyntaxError)) throw error;
        if (!isCurrent()) return;
        row.typo = error.message;
        this.#changed();
      };
      row.reading = (async () => read())().then((typed) => isCurrent() && accept(typed)).catch(refuse);
    };
    this.rows.push(row);
    return row;
  }
}
