// A policy that decides in this process.

import { type Diagnostic, StoreError, failure, refusal } from "./errors.js";
import type { Call, Instance } from "./instance.js";
import { toJson } from "./json.js";
import { type LoadOptions, Loader } from "./loader.js";
import * as requests from "./requests.js";
import type { Source } from "./source.js";
import type * as types from "./types.js";

/** A loaded policy. Its methods are synchronous, and nothing needs to be freed. */
export class Policy<T extends types.Types = types.Untyped> implements types.Decider<T> {
  readonly name: string;
  /** With the profile's, and any that `load` was given. */
  readonly params: Readonly<Record<string, unknown>>;
  readonly #takesOutcomes: boolean;
  readonly #loader: Loader;
  #instance: Instance;

  /** Reads, checks and compiles a policy, or rejects with a `PolicyError`. */
  static async load<T extends types.Types = types.Untyped>(
    source: Source,
    options: LoadOptions<T> = {},
  ): Promise<Policy<T>> {
    return new Policy<T>(await Loader.for(source, options));
  }

  /** Checks a policy in every profile. It returns the warnings and notes, or rejects with a `PolicyError`. */
  static async check<T extends types.Types = types.Untyped>(
    source: Source,
    options: LoadOptions<T> = {},
  ): Promise<Diagnostic[]> {
    const [, diagnostics] = (await Loader.for(source, options)).run("check");
    return JSON.parse(diagnostics);
  }

  private constructor(loader: Loader) {
    const [instance, description] = loader.run("load");
    const { name, params, takesOutcomes } = JSON.parse(description);
    this.name = name;
    this.params = params;
    this.#takesOutcomes = takesOutcomes;
    this.#loader = loader;
    this.#instance = instance;
  }

  decide(state: T["state"], options?: types.DecideOptions): types.Decision<T> {
    return JSON.parse(this.decideJson(toJson(state, "the state"), options));
  }

  decideJson(state: string, options?: types.DecideOptions): string {
    const json =
      options === undefined ? "" : `{${requests.optionFields(options, requests.DECIDE_OPTIONS).join()}}`;
    return this.#call("decide", requests.text(state, "state"), json);
  }

  explain(
    state: T["state"],
    options: types.ExplainOptions<T> | types.StoredOptions = {},
  ): types.Explanation<T> {
    return JSON.parse(this.#explain(state, options, false));
  }

  /** The explanation for a person, as `outweigh explain` prints it. */
  explainText(state: T["state"], options: types.ExplainOptions<T> | types.StoredOptions = {}): string {
    return this.#explain(state, options, true);
  }

  record(
    id: string | undefined,
    outcome: T["outcome"],
    options: types.RecordOptions<T> = {},
  ): types.OutcomeRecord<T> {
    return this.#record(() => requests.outcomeReport(id, outcome, options));
  }

  recordAttempts(id: string | undefined, attempts: readonly types.Attempt<T>[]): types.OutcomeRecord<T> {
    return this.#record(() => requests.attemptsReport(id, attempts));
  }

  amend(id: string | undefined, fields: Partial<T["outcome"]>): types.OutcomeRecord<T> {
    return this.#record(() => requests.amendment(id, fields));
  }

  counters(options: types.CounterOptions = {}): types.CounterValue[] {
    const fields = requests.optionFields(options, requests.COUNTER_OPTIONS);
    return JSON.parse(this.#call("counters", `{${fields.join()}}`));
  }

  setCounter(
    name: string,
    key: types.CounterKey,
    value: number,
    options: types.CorrectionOptions = {},
  ): number {
    return JSON.parse(this.#call("setCounter", requests.correction(name, key, value, options)));
  }

  #explain(state: unknown, options: object, asText: boolean): string {
    const known = requests.storedId(options) === undefined ? requests.EXPLAIN_OPTIONS : ["id"];
    const fields = [...requests.optionFields(options, known), `"as_text":${asText}`];
    return this.#call("explain", toJson(state, "the state"), `{${fields.join()}}`);
  }

  #record(report: () => string): types.OutcomeRecord<T> {
    if (!this.#takesOutcomes) {
      throw new StoreError(
        failure("no-store", "outcomes need a store", 'load the policy with `store: ":memory:"`'),
      );
    }
    return JSON.parse(this.#call("record", report()));
  }

  #call(name: Call, first: string, second = ""): string {
    if (this.#instance.hasTrapped) [this.#instance] = this.#loader.run("load");
    return this.#instance.call(name, first, second, refusal);
  }
}
