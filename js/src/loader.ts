// All that is needed to load a policy into an instance, and to do so again after a trap.

import { PolicyError } from "./errors.js";
import { type Host, Instance } from "./instance.js";
import { toJson } from "./json.js";
import { type FileSystem, compiledModule } from "./platform.js";
import { badRequest, checkOptions, text } from "./requests.js";
import { type Source, locate } from "./source.js";
import type { Types, Untyped } from "./types.js";

/** Scores one option. `option` is its data, with its `id`. */
export type Scorer<T extends Types = Untyped> = (
  state: T["state"],
  option: { id: T["option"]; [field: string]: unknown },
) => number;

export interface LoadOptions<T extends Types = Untyped> {
  /** One of the policy's profiles. */
  profile?: string | undefined;
  /** Laid over the policy's own params. */
  params?: object | undefined;
  /** Keeps every decision in memory, so that each has an `id` and is history for the next. */
  store?: ":memory:" | undefined;
  /** More scorers, by name. They run after the policy's own, and `weights` can name them. */
  scorers?: Record<string, Scorer<T>> | undefined;
  /** `outweigh/outweigh.wasm` as a `WebAssembly.Module`, for a bundler that doesn't carry the file along. */
  wasm?: object | undefined;
}

export class Loader implements Host {
  readonly #module: WebAssembly.Module;
  readonly #request: string;
  readonly #scorers: Scorer[];
  readonly #fileSystem: FileSystem | undefined;
  /** The file system's answers so far, so that loading again gives the same policy whatever has been edited. */
  readonly #answers = new Map<string, string>();

  static async for<T extends Types>(source: Source, options: LoadOptions<T>): Promise<Loader> {
    checkOptions(options, ["profile", "params", "store", "scorers", "wasm"]);
    const module = options.wasm ?? (await compiledModule());
    if (!(module instanceof WebAssembly.Module)) throw badRequest("`wasm` must be a WebAssembly.Module");
    return new Loader(module, source, options as LoadOptions);
  }

  private constructor(module: WebAssembly.Module, source: Source, options: LoadOptions) {
    const { profile, params, store, scorers = {} } = options;
    if (store !== undefined && store !== ":memory:") {
      throw badRequest(
        'the only `store` here is ":memory:"',
        "for a database, use `outweigh serve` and a `Client`",
      );
    }
    for (const [name, scorer] of Object.entries(scorers)) {
      if (typeof scorer !== "function") throw badRequest(`the scorer \`${name}\` must be a function`);
    }
    const located = locate(source);
    const request = {
      path: text(located.path, "policy"),
      files: "files" in located ? located.files : undefined,
      profile: profile === undefined ? undefined : text(profile, "profile"),
      params,
      store,
      scorers: Object.keys(scorers),
    };
    this.#module = module;
    this.#request = toJson(request, "the options");
    this.#scorers = Object.values(scorers);
    this.#fileSystem = "fileSystem" in located ? located.fileSystem : undefined;
  }

  /** Makes a new instance, and returns it with its answer. */
  run(call: "load" | "check"): [Instance, string] {
    const instance = new Instance(this.#module, this);
    return [
      instance,
      instance.call(call, this.#request, "", (failure, cause) => new PolicyError(failure, cause)),
    ];
  }

  askFileSystem(question: "read" | "list", path: string): string {
    const key = `${question} ${path}`;
    let answer = this.#answers.get(key);
    if (answer === undefined) {
      try {
        answer = JSON.stringify({ value: this.#fileSystem?.[question](path) });
      } catch (error) {
        const { code, message } = error as { code?: string; message: string };
        answer = JSON.stringify({ error: { code, message } });
      }
      this.#answers.set(key, answer);
    }
    return answer;
  }

  score(position: number, state: string, option: string): number {
    const score: unknown = this.#scorers[position]?.(JSON.parse(state), JSON.parse(option));
    if (Number.isFinite(score)) return score as number;
    const given = score instanceof Promise ? "a Promise" : typeof score === "number" ? score : typeof score;
    throw new TypeError(`a scorer must return a finite number, not ${given}`);
  }
}
