// Writing the caller's values as JSON, without the silent changes that `JSON.stringify` makes.

import { InputError, failure } from "./errors.js";

/** The engine's own limit. */
const DEEPEST = 100;
/** An escape, with half of a surrogate pair in a group. `JSON.stringify` escapes only unpaired halves. */
const ESCAPE = /\\(?:(ud[89a-f][0-9a-f]{2})|.)/g;

/** `what` names the value in errors. A field that is `undefined` is left out. */
export function toJson(value: unknown, what: string): string {
  const json = JSON.stringify(isPlain(value, 0) ? value : toPlain(value, what, []));
  // Text that was cut in the middle of an emoji gets U+FFFD, as it does when it is encoded as UTF-8.
  return json.includes("\\ud") ? json.replace(ESCAPE, (escape, half) => (half ? "\ufffd" : escape)) : json;
}

/** Whether `JSON.stringify` writes the value faithfully. This is the usual case, so it allocates nothing. */
function isPlain(value: unknown, depth: number): boolean {
  if (typeof value !== "object") {
    return typeof value === "string" || typeof value === "boolean" || Number.isFinite(value);
  }
  if (value === null) return true;
  if (depth === DEEPEST) return false;
  if (Array.isArray(value)) {
    for (const item of value) if (!isPlain(item, depth + 1)) return false;
    return true;
  }
  if (Object.getPrototypeOf(value) !== Object.prototype) return false;
  for (const key in value) {
    const field = (value as Record<string, unknown>)[key];
    if (field !== undefined && !isPlain(field, depth + 1)) return false;
  }
  return true;
}

/** Copies a value in plain types, or throws. `path` leads to it from the value that the caller gave. */
function toPlain(given: unknown, what: string, path: string[]): unknown {
  const refuse = (kind: string, hint?: string) => {
    const place = path.length === 0 ? what : `\`${path.join("").replace(/^\./, "")}\` in ${what}`;
    return new InputError(failure("syntax", `${place} is ${kind}, which JSON can't hold`, hint));
  };
  const inner = (step: string, item: unknown) => {
    path.push(step);
    const plain = toPlain(item, what, path);
    path.pop();
    return plain;
  };

  if (given instanceof Date && Number.isNaN(given.getTime())) throw refuse("an invalid date");
  const toJSON = (given as { toJSON?: unknown } | null | undefined)?.toJSON;
  const value: unknown = typeof toJSON === "function" ? toJSON.call(given) : given;
  if (typeof value === "bigint") {
    if (Number.isSafeInteger(Number(value))) return Number(value);
    throw refuse("too large a BigInt", "pass it as text, or use `decideJson`");
  }
  if (typeof value !== "object" || value === null) {
    if (isPlain(value, 0)) return value;
    throw refuse(typeof value === "number" || value === undefined ? String(value) : `a ${typeof value}`);
  }
  if (path.length === DEEPEST) {
    const message = `values in ${what} nest more than ${DEEPEST} deep, or one contains itself`;
    throw new InputError(failure("too-large", message));
  }
  if (Array.isArray(value) || (ArrayBuffer.isView(value) && "length" in value)) {
    return Array.from(value as ArrayLike<unknown>, (item, index) => inner(`[${index}]`, item));
  }
  // A Map, a Set, a Promise and the like would be written as `{}`.
  const kind = Object.prototype.toString.call(value).slice("[object ".length, -1);
  if (kind !== "Object" && Object.keys(value).length === 0) throw refuse(`of the type ${kind}`);
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(fields.map(([key, field]) => [key, inner(`.${key}`, field)]));
}
