// The types of requests and results. Results have the keys that the command and the server give them.

/** A policy's own types. `outweigh types POLICY --lang typescript` writes them as `PolicyTypes`. */
export interface Types {
  state: unknown;
  option: string;
  outputs: unknown;
  outcome: unknown;
}

/** The types of a policy for which none were given. */
export interface Untyped extends Types {
  outputs: Record<string, unknown>;
}

/** Unix seconds, a `Date`, or text such as `2030-01-31T09:00:00Z`. */
export type Time = number | Date | string;

export interface RequestOptions {
  /** Its earlier decisions are `history.session`. */
  session?: string | undefined;
  /** What rules see as `now`. */
  time?: Time | undefined;
  /** Makes exploration repeatable. It is a whole number from 0 to 2⁶⁴ − 1. */
  seed?: number | bigint | undefined;
}

export interface DecideOptions extends RequestOptions {
  /** A later request with the same key gets this request's decision. */
  idempotencyKey?: string | undefined;
}

export interface ExplainOptions<T extends Types = Untyped> extends RequestOptions {
  /** Says what stands in the way of this option. */
  whyNot?: T["option"] | undefined;
}

/** Selects a stored decision to explain, with the history, counters, time and seed that it had. */
export interface StoredOptions {
  id: string | undefined;
}

export interface RecordOptions<T extends Types = Untyped> {
  /** The option that ran, if it was a fallback and not the choice. */
  used?: T["option"] | undefined;
}

/** An option that was tried after a decision. */
export interface Attempt<T extends Types = Untyped> {
  option: T["option"];
  outcome: T["outcome"];
}

export interface CounterOptions {
  /** Lists only this counter. */
  name?: string | undefined;
  /** The present, unless it is given. */
  time?: Time | undefined;
}

export interface CorrectionOptions {
  /** Why the counter was set, for the journal. */
  reason?: string | undefined;
}

/** What a policy chose, and why. */
export interface Decision<T extends Types = Untyped> {
  /** What to record its outcome under, if it was stored. */
  id?: string;
  /** The hash of the policy that made it, if it was stored or comes from a server. */
  policy?: string;
  /** The policy had rolled back, so its baseline decided. */
  rolled_back?: boolean;
  /** Which policy decided, while a server's candidate has a share of the sessions. */
  arm?: string;
  /** The chosen option's id. Null if no option was eligible. */
  choice: T["option"] | null;
  /** The chosen option's data. */
  option: Record<string, unknown> | null;
  /** From 0 to 1, or null if the policy gives none. */
  confidence: number | null;
  /** How likely this choice was: 1 unless the policy explores or learns. */
  probability: number;
  /** The order to fall back in: the choice, the other eligible options by score, then vetoed ones. */
  ranking: Ranked<T>[];
  /** The rules and reviews whose conditions held, in order. */
  fired: string[];
  /** Each `because`, with the option that a per-option rule was running for. */
  reasons: { rule: string; text: string; option?: T["option"] }[];
  outputs: T["outputs"];
  /** The fault, if `on_error` made the choice. */
  error?: { code: string; message: string };
  /** The decision of the policy that the chosen option asks. */
  then?: Decision;
}

export interface Ranked<T extends Types = Untyped> {
  id: T["option"];
  score: number;
  /** The first rule that vetoed it. */
  vetoed_by?: string;
  /** The option's data, if the policy has `top`. */
  option?: Record<string, unknown>;
}

/** A decision, with every step that led to it. */
export interface Explanation<T extends Types = Untyped> extends Omit<
  Decision<T>,
  "id" | "policy" | "rolled_back" | "arm" | "then"
> {
  /** What settled the choice, in words. */
  summary: string;
  combine: "sum" | "product";
  /** The rule or review whose `force` made the choice. */
  forced_by: string | null;
  /** Another option scored the same, and the choice won by coming first. */
  tie: boolean;
  /** Each scorer's value and each effect, in order. */
  steps: Step[];
  /** Each rule and review that ran. `option` is an index into `ranking`. */
  conditions: { name: string; option: number | null; fired: boolean; clause: string | null }[];
  /** The value that was read from each counter. */
  counters?: Record<string, unknown>;
  /** The value of each feature that the decision read, except those that depend on the option. */
  features?: Record<string, unknown>;
  /** The values of each feature that depends on the option, in the order of `ranking`. */
  option_features?: Record<string, unknown[]>;
  /** The calls of `debug`, once for each declaration and option that they ran for. */
  debug?: DebugCall[];
  /** The changes of one field that would alter the choice, the nearest first. */
  flips?: Flip<T>[];
  /** What stands in the way of the option that `whyNot` names. */
  why_not?: { option: T["option"]; obstacles: string[]; flips: Flip<T>[] };
  then?: Explanation;
}

export interface Step {
  name: string;
  kind: "scorer" | "add" | "scale" | "veto" | "force";
  /** An index into `ranking`. */
  option: number;
  value: number | null;
  weight: number | null;
  /** The option's score after this step. */
  score: number;
  /** A force that didn't make the choice. */
  ignored?: boolean;
  /** What the step called `learned` rests on. */
  evidence?: { outcomes: number; all_outcomes: number; spread: number; mattered?: [string, number][] };
}

export interface DebugCall {
  /** The call, as it is written. */
  call: string;
  file: string;
  line: number;
  /** The declaration that was running. */
  name: string;
  /** An index into `ranking`, if the declaration runs for each option. */
  option: number | null;
  /** The first 20 values, of which there are several if the call is in a loop. */
  values: unknown[];
  times: number;
}

export interface Flip<T extends Types = Untyped> {
  /** A JSON pointer into the state. */
  field: string;
  /** What it would have to be. */
  value: unknown;
  choice: T["option"] | null;
}

export interface Reward {
  /** The sum of the terms, or null if the policy has none. */
  reward: number | null;
  /** Each `reward` declaration's value. */
  terms: Record<string, number>;
  /** Each `measure` declaration's value. */
  measures: Record<string, unknown>;
}

/** What an outcome was worth. */
export interface OutcomeRecord<T extends Types = Untyped> extends Reward {
  id: string;
  /** The alerts that it raised or cleared, and any switch to the baseline or back. */
  alerts: Alert[];
  attempts?: (Attempt<T> & Reward)[];
  /** The reward of each decision under `then`, the outermost first. */
  then_rewards?: (number | null)[];
  /** It had been recorded already, so nothing changed. */
  duplicate?: boolean;
}

export interface Alert {
  name: string;
  event: "raised" | "cleared" | "rollback" | "resume";
  session?: string;
  severity?: string;
  reason?: string;
  advice?: string;
}

/** The key of a counter without `by` is null. */
export type CounterKey = string | number | boolean | null | (string | number | boolean)[];

export interface CounterValue {
  name: string;
  /** A part that comes from a masked field is `{sha256}`. */
  key: unknown;
  value: number;
}

type Awaitable<T> = T | Promise<T>;

/** What `Policy` and `Client` have in common. Code that awaits the results works with either. */
export interface Decider<T extends Types = Untyped> {
  readonly name: string;
  /** Chooses an option for a state. */
  decide(state: T["state"], options?: DecideOptions): Awaitable<Decision<T>>;
  /** The same from JSON text to JSON text, which keeps integers beyond 2⁵³ exact. */
  decideJson(state: string, options?: DecideOptions): Awaitable<string>;
  /** Explains the decision that would be made now, or a stored one. Nothing is stored or counted. */
  explain(state: T["state"], options?: ExplainOptions<T> | StoredOptions): Awaitable<Explanation<T>>;
  /** Takes a decision's outcome. */
  record(
    id: string | undefined,
    outcome: T["outcome"],
    options?: RecordOptions<T>,
  ): Awaitable<OutcomeRecord<T>>;
  /** Takes the options that were tried after a decision, in order, each with its outcome. */
  recordAttempts(id: string | undefined, attempts: readonly Attempt<T>[]): Awaitable<OutcomeRecord<T>>;
  /** Merges later fields, such as a rating, into the last outcome that was recorded for a decision. */
  amend(id: string | undefined, fields: Partial<T["outcome"]>): Awaitable<OutcomeRecord<T>>;
  /** Lists each counter's keys whose value isn't 0. */
  counters(options?: CounterOptions): Awaitable<CounterValue[]>;
  /** Sets one key of a counter, and returns the value that it had. */
  setCounter(name: string, key: CounterKey, value: number, options?: CorrectionOptions): Awaitable<number>;
}
