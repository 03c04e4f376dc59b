import { ShoalError } from '../errors.ts';
import type { Entry } from './entries.ts';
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

/** `key` is named beside an environment variable's spelling of it. */
export function parseEntry<T>(
  { type, fallback }: Declaration<T>,
  { name, text, source }: Entry,
  key?: string,
): T {
  const value = type.parse(text);
  // A shell or a program has already made of its arguments what it meant to.
  const isMeant = value !== undefined && ['--set', 'config'].includes(source);
  const misreading = isMeant ? undefined : type.misreading?.(text);
  if (value !== undefined && !misreading) return value;
  const subject = key && name.startsWith('RSS_') ? `${name} (rss.${key})` : name;
  const shown = type.confidential ? 'malformed' : JSON.stringify(text);
  const problem = text === '' ? 'has no value' : `is ${shown}`;
  const example = fallback ?? type.example;
  const advice = misreading ?? `expected ${type.expected}, such as ${example}`;
  throw new ShoalError('INVALID_CONFIG', `${source}: ${subject} ${problem}: ${advice}`);
}
