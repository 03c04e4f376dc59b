import type { ValueType } from './value-types.ts';

/** One setting. `Default` is `undefined` for a setting that may have no value. */
export interface Declaration<T, Default extends string | undefined = string | undefined> {
  readonly type: ValueType<T>;
  /** The default, as it would be typed. */
  readonly fallback: Default;
  /** Markdown, for the reference. */
  readonly meaning: string;
  /** What the reference shows in place of a default that depends on other things. */
  readonly derivedFrom?: string;
}

export function setting<T>(type: ValueType<T>, fallback: string, meaning: string): Declaration<T, string> {
  return { type, fallback, meaning };
}

export function derived<T>(
  type: ValueType<T>,
  derivedFrom: string,
  meaning: string,
): Declaration<T, undefined> {
  return { type, fallback: undefined, meaning, derivedFrom };
}
