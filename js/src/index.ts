// The package's interface, on every platform.

export * from "./client.js";
export type { LoadOptions, Scorer } from "./loader.js";
export { Policy } from "./policy.js";
export type { Bundle, Source, Sources } from "./source.js";
