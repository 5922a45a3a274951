// A JSON Schema, reduced to what a form needs. The server does the validating.

import { isNumber, isObject, own, pathOf, same } from "./json.js";

/**
 * @typedef {object} Shape
 * @property {"object" | "choice" | "boolean" | "integer" | "number" | "string" | "json"} kind
 * @property {string} type In words.
 * @property {boolean} nullable
 * @property {any[]} choices Without null.
 * @property {Record<string, any>} keywords With references followed.
 * @property {string} [tag] For a union of objects, the field whose value says which variant a value is.
 * @property {(value?: any) => {key: string, shape: Shape, required: boolean}[]} fields Those of the value's variant.
 *   Lazy, since a schema may hold itself.
 */

/** Deeper than this, a value is edited as JSON. */
const DEEPEST = 8;

function follow(reference, root) {
  if (!reference.startsWith("#")) return undefined;
  const step = (part, key) => (Array.isArray(part) ? part[Number(key)] : own(part, key));
  try {
    return pathOf(decodeURIComponent(reference.slice(1))).reduce(step, root);
  } catch {
    return undefined;
  }
}

function merge(under, over) {
  const properties = new Map(Object.entries(under.properties ?? {}));
  for (const [key, schema] of Object.entries(over.properties ?? {})) {
    properties.set(key, properties.has(key) ? { allOf: [properties.get(key), schema] } : schema);
  }
  const required = [under.required ?? [], over.required ?? []].flat();
  return { ...under, ...over, properties: Object.fromEntries(properties), required };
}

const listed = (schema) => (Object.hasOwn(schema, "const") ? [schema.const] : schema.enum);

/** One object for a schema, its reference, its `allOf`, and its alternatives if they come down to one. */
function flatten(schema, root, within = []) {
  if (!isObject(schema) || within.includes(schema)) return {};
  const inner = (part) => flatten(part, root, [...within, schema]);
  const parts = [typeof schema.$ref === "string" && follow(schema.$ref, root), ...(schema.allOf ?? [])].map(inner);
  const branches = (schema.anyOf ?? schema.oneOf ?? []).map(inner);
  const others = branches.filter((branch) => branch.type !== "null");
  if (others.length === 1) parts.push(others[0]);
  else if (others.length && others.every(listed)) parts.push({ enum: others.flatMap(listed) });
  else if (others.length) parts.push({ variants: others });
  if (others.length < branches.length) parts.push({ orNull: true });
  return [...parts, schema].reduce(merge, {});
}

/** The tag of a union of objects, which has values of its own in each variant, and those values. */
function tagOf(variants, root) {
  for (const key of Object.keys(variants?.[0].properties ?? {})) {
    const values = variants.map((variant) => listed(flatten(own(variant.properties, key), root)));
    const all = values.flat();
    if (values.every(Boolean) && new Set(all).size === all.length) return { key, values };
  }
}

/** The keywords of a union for one value: the tag with all its values, and then the fields of that value's variant. */
function narrow(keywords, { key, values }, value) {
  const variant = keywords.variants[Math.max(0, values.findIndex((tags) => tags.some((it) => same(it, own(value, key)))))];
  const { properties, required } = merge(keywords, variant);
  const others = Object.entries(properties).filter(([name]) => name !== key);
  return { properties: Object.fromEntries([[key, { enum: values.flat() }], ...others]), required: [key, ...required] };
}

/** @returns {Shape} */
export function shapeOf(schema, root = schema, depth = 0) {
  const keywords = flatten(schema, root);
  const [types, values] = [[keywords.type ?? []].flat(), listed(keywords)];
  const tag = tagOf(keywords.variants, root);
  const hasFields = Boolean(tag) || Object.keys(keywords.properties ?? {}).length > 0;
  const named = types.filter((type) => type !== "null" && !(type === "integer" && types.includes("number")));
  if (!types.length && hasFields) named.push("object");

  let kind = named.length === 1 ? named[0] : "json";
  const isGraph = keywords.format === "graph";
  if (kind === "array" || isGraph || (kind === "object" && (!hasFields || depth >= DEEPEST))) kind = "json";
  return {
    kind: values ? "choice" : kind,
    type: isGraph ? "graph" : named.join(" or "),
    nullable: Boolean(keywords.orNull) || (values ? values.includes(null) : types.includes("null")),
    choices: values?.filter((value) => value !== null) ?? [],
    keywords,
    tag: tag?.key,
    fields(value) {
      const { properties, required } = tag ? narrow(keywords, tag, value) : keywords;
      return Object.entries(properties ?? {}).filter(([, inner]) => inner !== false)
        .map(([key, inner]) => ({ key, shape: shapeOf(inner, root, depth + 1), required: required.includes(key) }));
    },
  };
}

/** Params come without a schema, and each keeps the type of its value. */
export function schemaFor(value) {
  if (isObject(value)) {
    const properties = Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, schemaFor(inner)]));
    return { type: "object", properties, required: Object.keys(value) };
  }
  if (value === null) return {};
  return { type: Array.isArray(value) ? "array" : isNumber(value) ? "number" : typeof value };
}

/** The bounds of a number that are themselves numbers, in words. @param {Shape} shape */
export function bounds({ keywords: { minimum, maximum, exclusiveMinimum, exclusiveMaximum } }) {
  if (typeof minimum === "number" && typeof maximum === "number") return `${minimum} to ${maximum}`;
  const signs = [["≥", minimum], [">", exclusiveMinimum], ["≤", maximum], ["<", exclusiveMaximum]];
  return signs.filter(([, bound]) => typeof bound === "number").map((pair) => pair.join(" ")).join(", ");
}

function leastNumber({ minimum = -Infinity, maximum = Infinity, exclusiveMinimum, exclusiveMaximum }, isWhole) {
  const [above, below] = [exclusiveMinimum ?? -Infinity, exclusiveMaximum ?? Infinity];
  const middle = (Math.max(minimum, above) + Math.min(maximum, below)) / 2;
  const fits = (it) => Number.isFinite(it) && it >= minimum && it <= maximum && it > above && it < below;
  const tries = [0, minimum, above + 1, maximum, below - 1, middle].filter(Number.isFinite);
  return (isWhole ? tries.map(Math.ceil) : tries).find(fits) ?? 0;
}

/** A value to start from, with only what is required. @param {Shape} shape */
export function blank(shape) {
  const { kind, keywords } = shape;
  if (keywords.default != null) return keywords.default;
  if (kind === "choice") return shape.choices[0] ?? null;
  if (kind === "boolean") return false;
  if (kind === "string") return "x".repeat(Math.min(keywords.minLength ?? 0, 100));
  if (kind === "integer" || kind === "number") return leastNumber(keywords, kind === "integer");
  if (kind === "object") {
    const required = shape.fields().filter((field) => field.required);
    return Object.fromEntries(required.map(({ key, shape }) => [key, shape.nullable ? null : blank(shape)]));
  }
  const first = shape.type.split(" ")[0];
  return own({ array: [], object: {}, graph: {}, string: "", number: 0, integer: 0, boolean: false }, first) ?? null;
}

/** A value of the variant that `tag` names, with those of the `known` values that it has fields for. @param {Shape} shape */
export function variantOf(shape, tag, known) {
  const given = { ...known, [shape.tag]: tag };
  const fields = shape.fields(given).filter(({ key, required }) => required || Object.hasOwn(given, key));
  return Object.fromEntries(fields.map((it) => [it.key, Object.hasOwn(given, it.key) ? given[it.key] : blank(it.shape)]));
}
