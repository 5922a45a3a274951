// Seeded random values for a JSON Schema. It follows only the common keywords, so a few of them are invalid.

const WORDS = [
  "n1",
  "n2",
  "n3",
  "Some more words.",
  "é ß 日本 🙂",
  "rm -rf /",
  "select 1",
  "2030-01-31T09:00:00Z",
];

export class Generator {
  #state;

  constructor(seed) {
    this.#state = seed;
  }

  /** The Lehmer generator, from 0 to 1. */
  uniform() {
    this.#state = (this.#state * 48271) % 2147483647;
    return this.#state / 2147483647;
  }

  pick(items) {
    return items[Math.floor(this.uniform() * items.length)];
  }

  /** `example` is a valid value, parts of which are kept so that rules get texts that mean something to them. */
  value(schema, example, root = schema, depth = 0) {
    if (example !== undefined && depth > 0 && this.uniform() < 0.4) return example;
    const inner = (part, known) => this.value(part, known, root, depth + 1);
    if (schema.$ref) {
      const steps = schema.$ref.split("/").slice(1).map(decodeURIComponent);
      const target = steps.reduce((at, step) => at[step.replaceAll("~1", "/").replaceAll("~0", "~")], root);
      return this.value(target, example, root, depth);
    }
    if (schema.const !== undefined) return schema.const;
    if (schema.enum) return this.pick(schema.enum);
    if (schema.oneOf ?? schema.anyOf) return inner(this.pick(schema.oneOf ?? schema.anyOf));
    switch (this.pick([schema.type ?? (schema.properties ? "object" : "number")].flat())) {
      case "null":
        return null;
      case "boolean":
        return this.uniform() < 0.5;
      case "integer":
        return Math.round(this.#number(schema));
      case "number":
        return this.#number(schema);
      case "string":
        return schema.format === "date-time" ? WORDS.at(-1) : this.pick(WORDS);
      case "array": {
        const length = Math.min(
          (schema.minItems ?? 0) + this.pick([0, 1, 2, 4]),
          schema.maxItems ?? Infinity,
        );
        return Array.from({ length }, (_, index) => inner(schema.items ?? {}, example?.[index]));
      }
      default: {
        const isPresent = ([name]) => schema.required?.includes(name) || this.uniform() < 0.7;
        const fields = Object.entries(schema.properties ?? {}).filter(isPresent);
        return Object.fromEntries(fields.map(([name, field]) => [name, inner(field, example?.[name])]));
      }
    }
  }

  #number({ minimum = 0, maximum = Infinity }) {
    return minimum + this.uniform() * Math.min(maximum - minimum, this.pick([1, 4, 50, 2000, 50000]));
  }
}
