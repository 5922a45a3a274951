// The exceptions, which carry the engine's diagnostics.

/** One mistake or warning. Unlike its message, its code never changes. */
export interface Diagnostic {
  code: string;
  message: string;
  hint: string | null;
  file: string | null;
  line: number | null;
  column: number | null;
}

/** An error as the engine reports it. */
export interface Failure {
  message: string;
  diagnostics: Diagnostic[];
}

/** The base of all the errors. The message of one from a `Policy` underlines the source. */
export class OutweighError extends Error {
  override name = "OutweighError";
  /** The code of the first diagnostic. */
  readonly code: string;
  readonly diagnostics: Diagnostic[];

  constructor({ message, diagnostics }: Failure, options?: { cause?: unknown }) {
    super(message, options);
    this.code = diagnostics[0]?.code ?? "";
    this.diagnostics = diagnostics;
  }
}

/** The policy doesn't load. */
export class PolicyError extends OutweighError {
  override name = "PolicyError";
}

/** A state, an outcome or an argument was refused. */
export class InputError extends OutweighError {
  override name = "InputError";
}

/** A declaration faulted as it ran. What a scorer threw is the `cause`. */
export class DecisionError extends OutweighError {
  override name = "DecisionError";
}

/** There is no store, or it can't be used. */
export class StoreError extends OutweighError {
  override name = "StoreError";
}

/** The server can't be reached, is full, refuses the caller, or doesn't serve the policy. */
export class ServerError extends OutweighError {
  override name = "ServerError";
}

const CLASSES = new Map([
  ["fault", DecisionError],
  ["limit", DecisionError],
  ["store", StoreError],
  ["no-store", StoreError],
  ...["busy", "origin", "timeout", "token", "unknown-policy", "unknown-route"].map(
    (code) => [code, ServerError] as const,
  ),
]);

/** The exception for a request that has failed. */
export function refusal(failure: Failure, options?: { cause?: unknown }): OutweighError {
  return new (CLASSES.get(failure.diagnostics[0]?.code ?? "") ?? InputError)(failure, options);
}

/** A failure that has no position in a file. */
export function failure(code: string, message: string, hint: string | null = null): Failure {
  const diagnostic = { code, message, hint, file: null, line: null, column: null };
  return { message: hint === null ? message : `${message} (${hint})`, diagnostics: [diagnostic] };
}
