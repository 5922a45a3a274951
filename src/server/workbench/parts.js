// Small pieces that several views share.

import { h } from "./dom.js";
import { plain } from "./format.js";
import { pretty } from "./json.js";
import { refine } from "./route.js";

const TYPING_MS = 120;

/** Runs `act` once the calls pause, unless `cancel` is called first. */
export function debounced(act) {
  let timer;
  const cancel = () => clearTimeout(timer);
  const call = () => {
    cancel();
    timer = setTimeout(act, TYPING_MS);
  };
  return Object.assign(call, { cancel });
}

/** @param {string} title @param {import("./dom.js").Child} aside What stands beside the title. */
export const card = (title, aside, ...body) =>
  h("section", { "aria-label": title, "data-key": title }, h("div.card-head", {}, h("h2", {}, title), aside), body);

/** @param {"" | "good" | "warn" | "bad" | "accent"} [tone] */
export const badge = (text, tone = "", title = undefined) => h("span.badge", { class: tone, title }, text);

export const emptyState = (title, text, ...more) =>
  h("section.empty", { "data-key": title }, h("h2", {}, title), h("p.soft", {}, text), more);

export const noStore = (what) =>
  emptyState(
    `No ${what} without a store`,
    "Start the server with a store, and it keeps decisions, outcomes and graphs there.",
    h("pre", {}, "outweigh serve POLICY --store journal.db"),
  );

/** The server's messages mark names with backticks. */
export const withCode = (text) => text.split(/`([^`]+)`/).map((part, at) => (at % 2 ? h("code", {}, part) : part));

/** @param {string} title @param {{message: string, diagnostics?: any[]}} error */
export function failure(title, { message, diagnostics }) {
  const line = ({ message, hint, file, line }) =>
    h("p", {}, withCode(message), hint && [" (", withCode(hint), ")"],
      file?.endsWith(".rhai") && [" ", h("span.place", {}, `${file}:${line}`)]);
  return h("div.notice.bad", {}, h("strong", {}, title), (diagnostics?.length ? diagnostics : [{ message }]).map(line));
}

/** @param {[string, any][]} pairs A value that isn't an element is shown as JSON. */
export function facts(pairs) {
  const shown = (value) => (typeof value === "object" ? h("code", {}, pretty(value)) : plain(value));
  return h("dl.facts", {}, pairs.map(([name, value]) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, value instanceof Node ? value : shown(value)))));
}

/** A text box that stands for one key of the route. */
export function routeFilter(label, key, placeholder) {
  const input = h("input", { type: "search", placeholder, autocomplete: "off", spellcheck: "false" });
  let isTyping = false;
  const apply = debounced(() => {
    isTyping = false;
    if (input.isConnected) refine({ [key]: input.value, before: "" });
  });
  input.oninput = () => {
    isTyping = true;
    apply();
  };
  return {
    element: h("label.filter", {}, label, input),
    /** @param {import("./route.js").Route} route */
    show(route) {
      if (!isTyping && input.value !== (route[key] ?? "")) input.value = route[key] ?? "";
    },
  };
}

const TOKENS = new RegExp(
  [
    /(\/\/.*)/,
    /("(?:[^"\\]|\\.)*"|`[^`]*`)/,
    /(?<![.\w])(rule|review|priority|when|if|else|let|for|in|switch|return|true|false)\b/,
    /\b(\d[\d_]*(?:\.\d+)?)/,
  ].map((part) => part.source).join("|"),
);
const TOKEN_CLASSES = [null, "comment", "text", "keyword", "number"];

/** Rhai, coloured. Splitting gives the plain text and then each of the pattern's groups, in turn. */
export const source = (text) =>
  h("pre.source", {}, text.split(TOKENS).map((part, at) => {
    const kind = TOKEN_CLASSES[at % TOKEN_CLASSES.length];
    return part && kind ? h("span", { class: kind }, part) : part;
  }));
