// Writing a JSON value as YAML.

import { isObject } from "./json.js";

const WIDTH = 100;
const PLAIN = /^[a-z_][\w-]*( [\w-]+)*$/i;
/** Words that some version of YAML reads as something other than text. */
const RESERVED = /^(true|false|null|yes|no|on|off|y|n|nan|inf|infinity)$/i;
/** JSON may hold these as they are, and YAML may not. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

function scalar(value) {
  if (typeof value === "string" && PLAIN.test(value) && !RESERVED.test(value)) return value;
  return JSON.stringify(value).replace(UNPRINTABLE, (it) => `\\u${it.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** A value on one line. */
export function flow(value) {
  if (Array.isArray(value)) return `[${value.map(flow).join(", ")}]`;
  if (!isObject(value)) return scalar(value);
  return `{${Object.entries(value).map(([key, inner]) => `${scalar(key)}: ${flow(inner)}`).join(", ")}}`;
}

const fits = (value, indent) => !(Array.isArray(value) || isObject(value)) || flow(value).length <= Math.max(WIDTH - indent, 2);

/** The lines of a list or a map, with each part that is short enough on one line. @returns {string[]} */
export function block(value, indent = 0) {
  return Object.entries(value).flatMap(([key, inner]) => {
    const start = Array.isArray(value) ? "-" : `${scalar(key)}:`;
    if (fits(inner, indent + start.length + 1)) return [`${start} ${flow(inner)}`];
    const [first, ...rest] = block(inner, indent + 2).map((line) => `  ${line}`);
    return Array.isArray(value) ? [start + first.slice(1), ...rest] : [start, first, ...rest];
  });
}
