// JSON values. Keys come from users, so `__proto__` and `constructor` must act as any other key does.

/** @typedef {string[]} Path */

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);

export const isNumber = (value) => typeof value === "number" || Boolean(JSON.isRawJSON?.(value));

export const own = (object, key) => (isObject(object) && Object.hasOwn(object, key) ? object[key] : undefined);

/** @param {(value: number, source: string) => boolean} keepsSpelling */
function parseKeeping(text, keepsSpelling) {
  return JSON.parse(text, (_, value, context) => {
    if (typeof value !== "number") return value;
    if (!Number.isFinite(value)) throw new SyntaxError("A number is too large");
    return JSON.rawJSON && keepsSpelling(value, context.source) ? JSON.rawJSON(context.source) : value;
  });
}

const losesDigits = (value, source) => !Number.isSafeInteger(value) && /^-?\d+$/.test(source);

/** Keeps the digits of a 64-bit integer, where the browser can. */
export const parse = (text) => parseKeeping(text, losesDigits);

/** Also keeps `2.0` from becoming `2`, which rules can tell apart in an untyped field. */
export const parseTyped = (text) =>
  parseKeeping(text, (value, source) => Number.isInteger(value) && String(value) !== source);

/** @param {Path} path */
export const valueAt = (root, path) => path.reduce(own, root);

/** A copy of `root` with `value` at `path`, or nothing there if it is undefined. @param {Path} path */
export function withValue(root, path, value) {
  if (!path.length) return value;
  const entries = new Map(isObject(root) ? Object.entries(root) : []);
  const inner = withValue(entries.get(path[0]), path.slice(1), value);
  if (inner === undefined) entries.delete(path[0]);
  else entries.set(path[0], inner);
  return Object.fromEntries(entries);
}

/** @param {string} pointer @returns {Path} */
export const pathOf = (pointer) =>
  pointer.split("/").slice(1).map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));

/** With `2.0` as `2`. */
const canonical = (value) => (value === undefined ? value : JSON.stringify(parse(JSON.stringify(value))));

export function same(left, right) {
  if (isObject(left) && isObject(right)) {
    const keys = Object.keys(left);
    return keys.length === Object.keys(right).length && keys.every((key) => same(left[key], own(right, key)));
  }
  return canonical(left) === canonical(right);
}

/** What must be laid over `base` to give `edited`. Maps merge, so a key can't be removed. @returns {[Path, any][]} */
export function changes(base, edited, path = []) {
  if (!isObject(base) || !isObject(edited)) return same(base, edited) ? [] : [[path, edited]];
  return Object.entries(edited).flatMap(([key, value]) => changes(own(base, key), value, [...path, key]));
}

/** @param {[Path, any][]} edits */
export const withChanges = (base, edits) => edits.reduce((root, [path, value]) => withValue(root, path, value), base);

/** Indented, but with each part that is short enough on one line. */
export function pretty(value, indent = "") {
  const isArray = Array.isArray(value);
  if (!isArray && !isObject(value)) return JSON.stringify(value) ?? "";
  const [open, close] = isArray ? "[]" : "{}";
  const parts = Object.entries(value).map(
    ([key, inner]) => (isArray ? "" : `${JSON.stringify(key)}: `) + pretty(inner, `${indent}  `),
  );
  const line = parts.join(", ");
  if (!line || (indent.length + line.length <= 38 && !line.includes("\n"))) return open + line + close;
  return `${open}\n${indent}  ${parts.join(`,\n${indent}  `)}\n${indent}${close}`;
}

/** `over` laid over `base`, as the server lays params over a policy's. */
export const overlaid = (base, over) => withChanges(base, changes(base, over));

/** Whether a value is missing, or is a list or a map with nothing in it. */
export const isEmpty = (value) => value == null || ((Array.isArray(value) || isObject(value)) && !Object.keys(value).length);
