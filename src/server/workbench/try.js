// The view in which a decision's inputs are edited, and their explanation follows. Nothing is stored.

import { api, Latest } from "./api.js";
import { h, patch } from "./dom.js";
import { ExplanationView } from "./explanation.js";
import { abridge, brief, choicePath, count } from "./format.js";
import { inputsOf, InputsView } from "./inputs.js";
import { isObject, parseTyped, same, withValue } from "./json.js";
import { debounced, failure, withCode } from "./parts.js";
import { currentRoute, link, remember } from "./route.js";
import { showTestCase } from "./testcase.js";

/** @typedef {import("./inputs.js").Inputs} Inputs */

function linkedInputs(text) {
  try {
    return [parseTyped(text)].find(isObject);
  } catch {
    return undefined;
  }
}

function storedNotice(policy, { from, chose }, explanation) {
  const differs = explanation && choicePath(explanation) !== chose;
  return h("div.notice", { "data-key": "stored", class: differs && "warn" }, h("p", {},
    "These are the inputs of ", h("a", { href: link({ policy, view: "journal", id: from }) }, "a stored decision"),
    ", tried on the present policy. ",
    differs && ["That decision chose ", h("b", {}, chose), ". The policy has changed, or it had explored, learned or been rolled back."]));
}

export class TryView {
  /** As it is served, and under the profile that is being tried. @type {import("./api.js").Policy} */
  #served;
  #policy;
  /** Whether history, counters and the learner are the server's present ones, and not those of a test case. */
  #isLive = false;
  /** The part of the address that the forms stand for. */
  #address;
  /** The stored decision that the inputs came from, until they are edited. @type {{from?: string, chose?: string}} */
  #stored = {};
  #isLinkBroken = false;
  #whyNot;
  /** Asks again, after an error that may pass. */
  #retry;
  #explained;
  #explainSoon = debounced(() => this.#explain());

  #examples = h("select", { "aria-label": "Start from an example", onchange: () => this.#openExample() });
  #profiles = h("select", {
    "aria-label": "Profile",
    onchange: () => this.#open({ ...this.#inputs.all, profile: this.#profiles.value || undefined }),
  });
  #inputs = new InputsView(h("div.choosers", {}, this.#examples, this.#profiles), () => this.#edited());
  #toolbar = h("div.toolbar");
  #notices = h("div.notices");
  /** Read out by screen readers, and kept in sight where the form and the answer don't fit side by side. */
  #status = h("p.status", { role: "status" });
  #explanation = new ExplanationView({
    flip: (path, value) => {
      const inputs = this.#inputs.all;
      this.#open({ ...inputs, state: withValue(inputs.state, path, value) }, { path });
    },
    whyNot: (id) => {
      this.#whyNot = id;
      this.#explain();
    },
  });
  #result = h("div.waits", {}, this.#explanation.element);
  #latest = new Latest(this.#result);

  element = h("div.split", {},
    this.#inputs.element, h("div.answer", {}, this.#toolbar, this.#notices, this.#result), this.#status);

  /** After a reload of the policy, the inputs carry over. @param {import("./route.js").Route} route */
  show(served, { inputs, live, from, chose }) {
    const [isFirst, isReloaded] = [!this.#policy, served !== this.#served];
    this.#served = served;
    const isLinked = inputs !== undefined && link({ inputs, live, from, chose }) !== this.#address;
    const linked = isLinked ? linkedInputs(inputs) : undefined;
    if (isLinked) this.#isLinkBroken = !linked;
    if (linked) return this.#open(linked, { isLive: Boolean(live), stored: { from, chose } });
    if (isFirst) return this.#open(inputsOf(served.examples[0] ?? {}), { isLive: !served.examples.length });
    if (isReloaded || isLinked) return this.#open(this.#inputs.all, { stored: this.#stored, discards: false });
    this.#remember();
  }

  /** Live data changes by itself. */
  refresh() {
    if (this.#retry) return this.#retry();
    const dependsOnTraffic = this.#policy?.learns || this.#policy?.reads_history || this.#policy?.counters.length;
    if (this.#isLive && dependsOnTraffic && this.#explained && !this.#result.ariaBusy) return this.#explain(true);
  }

  /** Fills the forms. A profile has params and rules of its own, so those are fetched first. @param {Inputs} inputs */
  #open(inputs, options = {}) {
    const { isLive = this.#isLive, stored = {}, path, discards = true } = options;
    const served = this.#served;
    const profile = isLive ? undefined : inputs.profile;
    const fill = (policy) => {
      [this.#policy, this.#isLive, this.#stored] = [policy, isLive, stored];
      this.#inputs.show(policy, inputs, isLive, discards);
      if (path) this.#inputs.highlight(path);
      return this.#explain();
    };
    const known = [served, this.#policy].find((it) => it?.policy === served.policy && it.profile === profile);
    if (!profile || known) return fill(known ?? served);
    // An earlier edit's question would take the place of this one, and the profile would never open.
    this.#explainSoon.cancel();
    this.#latest.wait();
    // Without its profile the form still opens, and the explanation's error says what is wrong.
    return this.#latest.ask(api.policy(served.name, profile), fill, () => fill(served));
  }

  #openExample() {
    this.#open(inputsOf(this.#served.examples[this.#examples.selectedIndex - 1]), { isLive: false });
  }

  #edited() {
    [this.#stored, this.#isLinkBroken] = [{}, false];
    this.#latest.wait();
    this.#explainSoon();
  }

  #remember() {
    const own = { inputs: JSON.stringify(this.#inputs.value), live: this.#isLive && "1", ...this.#stored };
    const { policy = this.#served.name, view = "try" } = currentRoute();
    this.#address = link(own);
    if (policy === this.#served.name && view === "try") remember({ policy, view, ...own });
  }

  /** @param {boolean} [isQuiet] Whether the inputs are those of the explanation that is shown. */
  #explain(isQuiet = false) {
    const [policy, inputs, typos] = [this.#policy, this.#inputs.value, this.#inputs.typos];
    this.#retry = undefined;
    if (!isQuiet) {
      this.#remember();
      this.#drawChoosers(inputs);
      this.#latest.wait();
    }
    if (typos.length) {
      this.#latest.settle();
      return this.#report({ message: typos[0].message, diagnostics: typos });
    }
    const done = (explanation) => {
      this.#explanation.show({ explanation, sources: policy });
      this.#report(null, explanation);
    };
    const failed = (error) => {
      // The option in question may no longer be on offer.
      if (this.#whyNot !== undefined && !error.passing) {
        this.#whyNot = undefined;
        return this.#explain();
      }
      if (error.passing) this.#retry = () => this.#explain(true);
      this.#report(error);
    };
    const question = (this.#isLive ? api.explainLive : api.explainCase)(policy.name, { seed: 0, ...inputs }, this.#whyNot);
    return this.#latest.ask(question, done, failed);
  }

  #drawChoosers(inputs) {
    const { examples, profiles } = this.#served;
    this.#examples.hidden = !examples.length;
    patch(this.#examples, h("option.unset", { disabled: true }, "Start from an example…"),
      examples.map(({ name }) => h("option", {}, abridge(name, 100))));
    // Several examples may have the same inputs, and the one that was picked stays.
    const matches = (example) => example && !this.#isLive && same(inputsOf(example), inputs);
    if (!matches(examples[this.#examples.selectedIndex - 1])) this.#examples.selectedIndex = 1 + examples.findIndex(matches);
    this.#profiles.hidden = this.#isLive || (!profiles.length && !inputs.profile);
    patch(this.#profiles, h("option.unset", { value: "" }, "Profile: as served"),
      [...new Set([...profiles, inputs.profile ?? []].flat())].map((name) => h("option", { value: name }, `Profile: ${name}`)));
    this.#profiles.value = inputs.profile ?? "";
  }

  #drawToolbar() {
    const mode = (text, isLive) =>
      h("button", { "aria-pressed": String(this.#isLive === isLive), onclick: () => this.#open(this.#inputs.all, { isLive }) }, text);
    const copy = () => this.#explained && showTestCase(this.#policy, this.#inputs.value, this.#isLive, this.#explained);
    patch(this.#toolbar,
      h("div.marks", {},
        h("div.modes", { role: "group", "aria-label": "Decide" }, mode("As a test case", false), mode("With live data", true)),
        h("p.hint", {}, this.#isLive
          ? "It uses the server's present history, counters and learning."
          : `It uses only what the forms hold${this.#policy.learns ? ", and nothing that was learned" : ""}.`)),
      h("button", { "aria-disabled": String(!this.#explained), onclick: copy }, "Copy as a test case"));
  }

  /** After an error the last explanation stays, faded, so that the page doesn't jump at each half-typed value. */
  #report(error, explanation) {
    const [messages, edits] = [error?.diagnostics.map((it) => it.message) ?? [], this.#inputs.paramEdits];
    this.#explained = explanation;
    this.#inputs.blame(messages);
    this.#explanation.element.classList.toggle("stale", Boolean(error));
    this.#explanation.element.inert = Boolean(error);
    this.#drawToolbar();

    const resetParams = () => {
      // The button is about to go.
      this.#inputs.focusParams();
      this.#open({ ...this.#inputs.all, params: undefined });
    };
    const names = abridge(edits.map(([path]) => path.join(".")).join(", "), 160);
    patch(this.#notices,
      this.#isLinkBroken && failure("The link's inputs can't be read", { message: "It may have been cut short." }),
      this.#stored.from && storedNotice(this.#served.name, this.#stored, explanation),
      edits.length > 0 && h("div.notice.warn.inline", { "data-key": "params" },
        h("p", {}, h("strong", {}, `Trying ${count(edits.length, "unsaved param")} `), h("code", {}, names)),
        h("button", { onclick: resetParams }, "Reset params")),
      error && error.code !== "unreachable" && failure("This can't be decided", error));

    const confidence = explanation?.confidence != null ? `, with confidence ${brief(explanation.confidence)}` : "";
    this.#status.classList.toggle("bad", Boolean(error));
    patch(this.#status, error
      ? withCode(abridge(messages[0] ?? error.message, 120))
      : ["Chose ", h("b", {}, abridge(choicePath(explanation), 60)), confidence]);
  }
}
