// The dialog that writes what is being tried as a test case.

import { api } from "./api.js";
import { h, uniqueId } from "./dom.js";
import { choicePath } from "./format.js";
import { inputsOf } from "./inputs.js";
import { failure } from "./parts.js";
import { block } from "./yaml.js";

/** A case fails if `on_error` made a choice and it expects no error. */
const expectation = ({ choice, error, then }) =>
  ({ choice, ...(error && { error: { code: error.code } }), ...(then && { then: expectation(then) }) });

function caseForm(inputs, explanation) {
  const name = h("input", { type: "text", value: `chooses ${choicePath(explanation)}` });
  const text = h("textarea.json", { readonly: true, rows: 12, "aria-label": "Test case", spellcheck: "false" });
  const copied = h("span.hint", { role: "status" });
  name.oninput = () => {
    const lines = block({ name: name.value, ...inputs, expect: expectation(explanation) }, 2);
    text.value = `- ${lines.join("\n  ")}\n`;
    copied.textContent = "";
  };
  name.oninput();
  const copy = async () => {
    text.select();
    // A page that comes over plain HTTP from another machine has no access to the clipboard.
    const isCopied = await navigator.clipboard?.writeText(text.value).then(() => true, () => false);
    copied.textContent = isCopied ? "Copied." : "It is selected. Copy it with the keyboard.";
  };
  return [h("label.filter", {}, "Name", name), text, h("div.marks", {}, h("button.primary", { onclick: copy }, "Copy"), copied)];
}

/**
 * The case is decided as `outweigh test` would decide it, and expects what comes of that. Live data is written into it
 * as far as a case can hold it.
 * @param {import("./api.js").Policy} policy @param {import("./inputs.js").Inputs} tried @param {any} shown Its explanation.
 */
export async function showTestCase(policy, tried, isLive, shown) {
  const present = isLive && { time: Math.floor(Date.now() / 1000), counters: shown.counters };
  const inputs = inputsOf({ profile: policy.profile, ...present, ...tried });
  const body = await api.explainCase(policy.name, inputs).then((explanation) => [
    choicePath(explanation) !== choicePath(shown) && h("div.notice.warn", {}, h("p", {},
      `With live data the choice is ${choicePath(shown)}, but this case chooses ${choicePath(explanation)}. `,
      "It lacks the server's history and what was learned, and explores by its own seed.")),
    caseForm(inputs, explanation),
  ], (error) => failure("This can't be a test case", error));
  const id = uniqueId();
  const dialog = h("dialog.wide", { "aria-labelledby": id, onclose: () => dialog.remove() }, h("div.stack", {},
    h("div.card-head", {}, h("h2", { id }, "A test case"), h("button", { onclick: () => dialog.close() }, "Close")),
    h("p.soft", {}, "Add it to a file that the policy names under ", h("code", {}, "tests"), "."),
    body));
  document.body.append(dialog);
  dialog.showModal();
}
