// One instance of the WebAssembly module, and the calls between it and JavaScript. `wasm/src` is the other side.
//
// Each policy has its own instance. The garbage collector then frees a policy's memory with the policy, and a trap
// in one leaves the others alone.

import { type Failure, failure } from "./errors.js";

export type Call = "load" | "check" | "decide" | "explain" | "record" | "counters" | "setCounter";

/** What the module asks of the program that runs it. */
export interface Host {
  /** Returns the JSON of a `value` or of an `error`. */
  askFileSystem(question: "read" | "list", path: string): string;
  score(position: number, state: string, option: string): number;
}

/** Makes the exception for a call that has failed. */
export type Refuse = (failure: Failure, options?: { cause?: unknown }) => Error;

type Exports = Record<Call, () => number> & { memory: WebAssembly.Memory };

/** A longer text is encoded first, so that the module needn't reserve three bytes for each character. */
const LONGEST_UNMEASURED = 1 << 16;
const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { fatal: false, ignoreBOM: true });

export class Instance {
  /** After a trap the module's memory may hold anything, so the instance must not be called again. */
  hasTrapped = false;
  readonly #exports: Exports;
  #memory: Uint8Array;
  #isRunning = false;
  /** Texts for the module, the next one last. */
  #queued: (string | Uint8Array)[] = [];
  /** Texts from the module, the latest last. */
  #received: string[] = [];
  /** What a scorer last threw during this call. */
  #thrown: { cause: unknown } | undefined;
  #panic: string | undefined;

  constructor(module: WebAssembly.Module, host: Host) {
    const imports = {
      next_size: () => this.#nextSize(),
      take_next: (address: number, capacity: number) => this.#takeNext(this.#bytes(address, capacity)),
      send_text: (address: number, size: number) => {
        this.#received.push(decoder.decode(this.#bytes(address, size)));
      },
      read_file: () => this.#queued.push(host.askFileSystem("read", this.#receive())),
      list_folder: () => this.#queued.push(host.askFileSystem("list", this.#receive())),
      run_scorer: (position: number) => this.#runScorer(host, position),
      warn: () => console.warn(`outweigh: ${this.#receive()}`),
      report_panic: () => {
        this.#panic = this.#receive();
      },
      now: () => Date.now() / 1000,
      // workerd refuses `crypto.getRandomValues` while a module is being evaluated, which is when policies load.
      random_u32: () => Math.random() * 2 ** 32,
    };
    this.#exports = new WebAssembly.Instance(module, { host: imports }).exports as Exports;
    this.#memory = new Uint8Array(this.#exports.memory.buffer);
  }

  /** Calls an exported function, which takes one text or two. */
  call(name: Call, first: string, second: string, refuse: Refuse): string {
    if (this.#isRunning) throw new Error("a scorer can't call the policy that is running it");
    this.#queued = [second, first];
    this.#thrown = undefined;
    this.#isRunning = true;
    let succeeded;
    try {
      succeeded = this.#exports[name]();
    } catch (cause) {
      this.hasTrapped = true;
      throw refuse(this.#trapFailure(name, cause), { cause });
    } finally {
      this.#isRunning = false;
    }
    const answer = this.#receive();
    if (succeeded) return answer;
    throw refuse(JSON.parse(answer), this.#thrown);
  }

  #trapFailure(name: Call, cause: unknown): Failure {
    const isLoading = name === "load" || name === "check";
    const effect = isLoading
      ? null
      : "the policy starts again, without the history and counters in its memory";
    // Running out of stack is a RangeError in V8 and Safari, and an InternalError in Firefox.
    if (/call stack|recursion/.test(String(cause))) {
      return failure("limit", "the call stack of this JavaScript runtime is used up", effect);
    }
    return failure("fault", `the engine has stopped: ${this.#panic ?? cause}`, effect);
  }

  #bytes(address: number, size: number): Uint8Array {
    // Growing the memory detaches its old buffer.
    if (this.#memory.length === 0) this.#memory = new Uint8Array(this.#exports.memory.buffer);
    const start = address >>> 0;
    return this.#memory.subarray(start, start + (size >>> 0));
  }

  #receive(): string {
    return this.#received.pop() ?? "";
  }

  #nextSize(): number {
    const last = this.#queued.length - 1;
    const text = this.#queued[last] as string;
    if (text.length <= LONGEST_UNMEASURED) return 3 * text.length;
    return (this.#queued[last] = encoder.encode(text)).length;
  }

  #takeNext(buffer: Uint8Array): number {
    const text = this.#queued.pop() ?? "";
    if (typeof text === "string") return encoder.encodeInto(text, buffer).written;
    buffer.set(text);
    return text.length;
  }

  /** An exception must not pass through the module, which couldn't release its locks. */
  #runScorer(host: Host, position: number): number {
    const option = this.#receive();
    const state = this.#receive();
    try {
      return host.score(position, state, option);
    } catch (cause) {
      this.#thrown = { cause };
      this.#queued.push(describe(cause));
      return NaN;
    }
  }
}

function describe(thrown: unknown): string {
  try {
    return String(thrown);
  } catch {
    return "it threw a value that has no text";
  }
}
