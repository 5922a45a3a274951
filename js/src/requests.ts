// Checking the arguments of a call, and writing them as the engine and the server read them.

import { InputError, failure } from "./errors.js";
import { toJson } from "./json.js";
import type * as types from "./types.js";

export const DECIDE_OPTIONS = ["session", "time", "seed", "idempotencyKey"];
export const EXPLAIN_OPTIONS = ["session", "time", "seed", "whyNot"];
export const COUNTER_OPTIONS = ["name", "time"];

/** The keys of the options in JSON, where they differ. */
const KEYS: Record<string, string> = { idempotencyKey: "idempotency_key", whyNot: "why_not" };

export function badRequest(message: string, hint?: string): InputError {
  return new InputError(failure("request", message, hint));
}

/** Refuses a misspelt option, which would otherwise be ignored. */
export function checkOptions(options: object, known: readonly string[]): void {
  if (typeof options !== "object" || options === null) throw badRequest("the options must be an object");
  for (const name of Object.keys(options)) {
    if (!known.includes(name)) {
      throw badRequest(
        `there is no option \`${name}\` here`,
        `use ${known.map((it) => `\`${it}\``).join(", ")}`,
      );
    }
  }
}

function seedJson(seed: unknown): string {
  const isValid =
    typeof seed === "bigint"
      ? seed === BigInt.asUintN(64, seed)
      : Number.isSafeInteger(seed) && Number(seed) >= 0;
  if (isValid) return String(seed);
  throw badRequest("`seed` must be a whole number of at least 0: below 2^53, or a BigInt below 2^64");
}

/** Returns Unix seconds, or text that the engine will read. */
export function plainTime(time: unknown): number | string {
  const plain = time instanceof Date ? time.getTime() / 1000 : time;
  if (typeof plain === "string" || Number.isFinite(plain)) return plain as number | string;
  throw badRequest("`time` must be Unix seconds, a valid Date, or a date as text");
}

export function text(value: unknown, name: string): string {
  if (typeof value === "string") return value;
  throw badRequest(`\`${name}\` must be a string`);
}

/** The options that are set, each as a key and a value of a JSON object. */
export function optionFields(options: object, known: readonly string[]): string[] {
  checkOptions(options, known);
  const fields = [];
  for (const name of known) {
    const value = (options as Record<string, unknown>)[name];
    if (value === undefined || value === null) continue;
    const json =
      name === "seed"
        ? seedJson(value)
        : toJson(name === "time" ? plainTime(value) : text(value, name), name);
    fields.push(`"${KEYS[name] ?? name}":${json}`);
  }
  return fields;
}

export function decisionId(id: string | undefined): string {
  if (id === undefined)
    throw badRequest("this decision has no id, since it wasn't stored", "give the policy a store");
  return text(id, "id");
}

/** The id of the stored decision that the options of `explain` select, if they do. */
export function storedId(options: object): string | undefined {
  if (!("id" in Object(options))) return undefined;
  checkOptions(options, ["id"]);
  return decisionId((options as types.StoredOptions).id);
}

export function outcomeReport(id: string | undefined, outcome: unknown, options: object): string {
  const fields = [`"id":${toJson(decisionId(id), "id")}`, `"outcome":${toJson(outcome, "the outcome")}`];
  return `{${[...fields, ...optionFields(options, ["used"])].join()}}`;
}

export function attemptsReport(id: string | undefined, attempts: readonly object[]): string {
  return toJson({ id: decisionId(id), attempts }, "the report");
}

export function amendment(id: string | undefined, outcome: unknown): string {
  return toJson({ id: decisionId(id), amend: true, outcome }, "the report");
}

export function correction(
  name: string,
  key: unknown,
  value: number,
  options: types.CorrectionOptions,
): string {
  checkOptions(options, ["reason"]);
  return toJson({ name, key, value, reason: options.reason }, "the correction");
}
