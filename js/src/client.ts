// A policy that decides on a server. This module can be imported without the WebAssembly, as `outweigh/client`.

import { DecisionError, type Failure, ServerError, failure, refusal } from "./errors.js";
import { toJson } from "./json.js";
import * as requests from "./requests.js";
import type * as types from "./types.js";

export { DecisionError, InputError, OutweighError, PolicyError, ServerError, StoreError } from "./errors.js";
export type { Diagnostic } from "./errors.js";
export type * from "./types.js";

export interface ClientOptions {
  /** The server's `OUTWEIGH_TOKEN`. */
  token?: string | undefined;
  /** How many milliseconds a request may take. By default it is 30,000. */
  timeout?: number | undefined;
  /** Sends the requests, in place of the global `fetch`. */
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

/** One of the policies of `outweigh serve`. It has the methods of a `Policy`, and they return promises. */
export class Client<T extends types.Types = types.Untyped> implements types.Decider<T> {
  readonly name: string;
  readonly #url: string;
  readonly #options: ClientOptions;

  /** `server` is an address such as `http://localhost:8080`, and `name` is the policy's. */
  constructor(server: string | URL, name: string, options: ClientOptions = {}) {
    requests.checkOptions(options, ["token", "timeout", "fetch"]);
    if (!/^https?:\/\//i.test(String(server))) {
      throw requests.badRequest("the server's address must start with `http://` or `https://`");
    }
    this.name = requests.text(name, "name");
    this.#url = `${String(server).replace(/\/$/, "")}/v1/policies/${encodeURIComponent(name)}`;
    this.#options = { ...options };
  }

  async decide(state: T["state"], options?: types.DecideOptions): Promise<types.Decision<T>> {
    return JSON.parse(await this.#decide(toJson(state, "the state"), options));
  }

  async decideJson(state: string, options?: types.DecideOptions): Promise<string> {
    // The text becomes part of the request's body, so it must not be able to add fields to that.
    if (!isJson(requests.text(state, "state")))
      throw refusal(failure("syntax", "the state isn't valid JSON"));
    return this.#decide(state, options);
  }

  async explain(
    state: T["state"],
    options: types.ExplainOptions<T> | types.StoredOptions = {},
  ): Promise<types.Explanation<T>> {
    const id = requests.storedId(options);
    if (id === undefined) {
      const fields = requests.optionFields(options, requests.EXPLAIN_OPTIONS);
      return JSON.parse(await this.#send("explain", withState(toJson(state, "the state"), fields)));
    }
    const { explanation, problem } = JSON.parse(await this.#send(`decisions/${encodeURIComponent(id)}`));
    if (!explanation) throw new DecisionError(failure("unreplayable", problem));
    return explanation;
  }

  async record(
    id: string | undefined,
    outcome: T["outcome"],
    options: types.RecordOptions<T> = {},
  ): Promise<types.OutcomeRecord<T>> {
    return JSON.parse(await this.#send("outcomes", requests.outcomeReport(id, outcome, options)));
  }

  async recordAttempts(
    id: string | undefined,
    attempts: readonly types.Attempt<T>[],
  ): Promise<types.OutcomeRecord<T>> {
    return JSON.parse(await this.#send("outcomes", requests.attemptsReport(id, attempts)));
  }

  async amend(id: string | undefined, fields: Partial<T["outcome"]>): Promise<types.OutcomeRecord<T>> {
    return JSON.parse(await this.#send("outcomes", requests.amendment(id, fields)));
  }

  async counters(options: types.CounterOptions = {}): Promise<types.CounterValue[]> {
    requests.checkOptions(options, requests.COUNTER_OPTIONS);
    const query = new URLSearchParams({ limit: "500" });
    if (options.name !== undefined) query.set("name", options.name);
    if (options.time !== undefined) query.set("time", String(requests.plainTime(options.time)));
    return JSON.parse(await this.#send(`counters?${query}`)).counters;
  }

  async setCounter(
    name: string,
    key: types.CounterKey,
    value: number,
    options: types.CorrectionOptions = {},
  ): Promise<number> {
    return JSON.parse(await this.#send("counters", requests.correction(name, key, value, options))).before;
  }

  #decide(state: string, options: types.DecideOptions = {}): Promise<string> {
    requests.checkOptions(options, requests.DECIDE_OPTIONS);
    const { idempotencyKey, ...others } = options;
    const body = withState(state, requests.optionFields(others, requests.DECIDE_OPTIONS));
    return this.#send("decide", body, idempotencyKey);
  }

  async #send(route: string, body?: string, idempotencyKey?: string): Promise<string> {
    const { token, timeout = 30_000, fetch: send = fetch } = this.#options;
    const headers: Record<string, string> = {};
    if (body !== undefined) headers["content-type"] = "application/json";
    if (token !== undefined) headers["authorization"] = `Bearer ${token}`;
    if (idempotencyKey !== undefined) headers["idempotency-key"] = headerValue(idempotencyKey);

    const url = `${this.#url}/${route}`;
    const request = {
      method: body === undefined ? "GET" : "POST",
      headers,
      body,
      signal: AbortSignal.timeout(timeout),
    };
    let response, answer;
    try {
      response = await send(url, request);
      answer = await response.text();
    } catch (cause) {
      const reason = request.signal.aborted ? `within ${timeout} ms` : `(${(cause as Error).cause ?? cause})`;
      throw new ServerError(failure("unreachable", `no answer came from ${url} ${reason}`), { cause });
    }
    const isOurs = response.headers.get("content-type")?.startsWith("application/json");
    if (isOurs && response.ok) return answer;
    const error: Failure | undefined = isOurs && isJson(answer) ? JSON.parse(answer)?.error : undefined;
    if (Array.isArray(error?.diagnostics)) throw refusal(error);
    const message = `${url} answered with status ${response.status}, but not as an Outweigh server does`;
    throw new ServerError(failure("unreachable", message));
  }
}

function withState(state: string, fields: string[]): string {
  return `{${[`"state":${state}`, ...fields].join()}}`;
}

function headerValue(key: string): string {
  if (/^[ -~]*$/.test(requests.text(key, "idempotencyKey"))) return key;
  throw requests.badRequest("`idempotencyKey` is sent as a header, so it must be printable ASCII");
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
