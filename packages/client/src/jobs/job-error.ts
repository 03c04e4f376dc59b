import { inspect } from 'node:util';
import { fromFailure, ShoalError } from '#common/errors';

/** The line at which `map` failed. */
export interface JobPlace {
  readonly file?: string;
  /** Lines are counted from 1. */
  readonly line?: number;
}

/** A job's own function has thrown, or has given what cannot be used. That error is the `cause`. */
export class JobError extends Error implements JobPlace {
  override readonly name = 'JobError';
  declare readonly file?: string;
  declare readonly line?: number;

  constructor(message: string, { cause, ...place }: JobPlace & ErrorOptions) {
    super(message, { cause });
    Object.assign(this, place);
    // Its own frames would be Shoal's, and would push those of the cause out of sight.
    this.stack = `${this.name}: ${message}`;
  }
}

/** An error as it passes between processes. A structured clone would lose its class and its code. */
export interface PackedError {
  readonly name: string;
  readonly message: string;
  readonly stack?: string | undefined;
  readonly fields: Record<string, unknown>;
  readonly cause?: PackedError | undefined;
}

const MAX_CAUSES = 8;
const BUILT_IN = [TypeError, RangeError, SyntaxError, ReferenceError, URIError];

export function packError(error: unknown, depth = 0): PackedError {
  if (!(error instanceof Error)) {
    const message = typeof error === 'string' ? error : inspect(error);
    return { name: 'Error', message, stack: message, fields: {} };
  }
  const { name, message, stack, cause } = error;
  const fields = Object.entries(error).filter(([, value]) => /string|number|boolean/.test(typeof value));
  const hasCause = cause !== undefined && depth < MAX_CAUSES;
  return {
    name,
    message,
    stack,
    fields: Object.fromEntries(fields),
    cause: hasCause ? packError(cause, depth + 1) : undefined,
  };
}

export function unpackError({ name, message, stack, fields, cause }: PackedError): Error {
  const options = cause ? { cause: unpackError(cause) } : {};
  let error: Error;
  if (name === 'JobError') error = new JobError(message, options);
  else if (/^(Shoal|DataLost)Error$/.test(name)) error = fromFailure({ code: String(fields.code), message });
  else {
    const Class = BUILT_IN.find((one) => one.name === name) ?? Error;
    error = Object.defineProperty(new Class(message, options), 'name', { value: name, writable: true });
  }
  return Object.assign(error, fields, { stack });
}

/** Trouble with the cluster is no fault of the line or key at which it came to light. */
export function isFaultOfJob(error: unknown): boolean {
  return !(error instanceof ShoalError) || error.code === 'INVALID_ARGUMENT';
}
