// The server's API. Every URL is relative, so the workbench works behind a path prefix.

import { parse, parseTyped } from "./json.js";
import { askForToken, currentToken } from "./token.js";

/**
 * @typedef {{kind: string, name: string, description: string | null, place: string, source: string}} Declaration
 * @typedef {{declarations: Declaration[], counters: Declaration[],
 *   inner: {path: string[], name: string, declarations: Declaration[]}[]}} Sources
 * @typedef {{name: string, policy: string, profile: string | null, description: string | null,
 *   problem: string | null, candidate: {name: string, policy: string, share: number | null} | null,
 *   examples_revision: string, has_baseline: boolean, has_journal: boolean}} Summary
 * @typedef {Summary & Sources & {state_schema: any, params: object, options: string[], profiles: string[],
 *   examples: any[], decides: boolean, observes: boolean, learns: boolean, reads_history: boolean}} Policy
 */

const PATIENCE_MS = 30_000;

export class ApiError extends Error {
  /** @param {{code: string, message: string, diagnostics?: {message: string, hint?: string}[]}} error */
  constructor({ code, message, diagnostics = [] }, status = 0) {
    super(message);
    this.code = code;
    this.diagnostics = diagnostics;
    /** The same request may work later. */
    this.passing = status === 0 || status >= 500;
  }
}

/** @param {string} [typedKey] The part of the answer that will be sent back, and so must keep `2.0` apart from `2`. */
async function request(path, body, typedKey) {
  const token = currentToken();
  let response, answer;
  try {
    response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: {
        ...(body && { "Content-Type": "application/json" }),
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.text();
  } catch {
    throw new ApiError({ code: "unreachable", message: "The server didn't answer." });
  }
  if (response.status === 401) {
    await askForToken(token);
    return request(path, body, typedKey);
  }
  try {
    answer = { ...parse(answer), ...(typedKey && { [typedKey]: parseTyped(answer)[typedKey] }) };
  } catch {
    // A proxy in front of the server may answer with a page of its own.
    answer = undefined;
  }
  if (response.ok && answer) return answer;
  const error = answer?.error?.message ? answer.error : { code: "http", message: `The answer was ${response.status}.` };
  throw new ApiError(error, response.status);
}

const under = (name, rest = "") => `v1/policies/${encodeURIComponent(name)}${rest}`;
const internal = (name, route) => `workbench/api/policies/${encodeURIComponent(name)}/${route}`;

/** Without the keys that are empty. @param {Record<string, any>} fields */
export const query = (fields) => String(new URLSearchParams(Object.entries(fields).filter(([, value]) => value)));

export const api = {
  /** @returns {Promise<{store: boolean, policies: Summary[]}>} */
  policies: () => request("v1/policies"),
  /** @returns {Promise<Policy>} */
  policy: (name, profile) => request(under(name, `?${query({ profile })}`), undefined, "examples"),
  explainLive: (name, inputs, why_not) => request(internal(name, "explain"), { live: { ...inputs, why_not } }),
  explainCase: (name, inputs, why_not) =>
    request(internal(name, "explain"), { case: { case: { name: "", ...inputs }, why_not } }),
  rollback: (name) => request(internal(name, "rollback")),
  decisions: (name, filter) => request(under(name, `/decisions?${query(filter)}`)),
  decision: (name, id) => request(under(name, `/decisions/${encodeURIComponent(id)}`), undefined, "case"),
  counters: (name, filter) => request(under(name, `/counters?${query(filter)}`)),
  report: (name, scope) => request(under(name, `/report?${query(scope)}`)),
  yaml: async (text) => (await request("workbench/api/yaml", { text }, "value")).value,
};

/** One question at a time: an answer that comes after the next question was asked is dropped. */
export class Latest {
  #turn = 0;
  #element;

  /** @param {HTMLElement} [element] Where the answers are shown. */
  constructor(element) {
    this.#element = element;
  }

  drop() {
    this.#turn++;
  }

  /** Marks the element as out of date until the next answer. */
  wait() {
    this.drop();
    this.#element.setAttribute("aria-busy", "true");
  }

  /** Ends the wait without an answer. */
  settle() {
    this.drop();
    this.#element?.removeAttribute("aria-busy");
  }

  /** @param {Promise<any>} question @param {(answer: any) => void} done @param {(error: ApiError) => void} failed */
  ask(question, done, failed) {
    const turn = ++this.#turn;
    const unlessStale = (act) => (result) => {
      if (turn !== this.#turn) return;
      this.settle();
      return act(result);
    };
    return question.then(unlessStale(done), unlessStale(failed));
  }
}
