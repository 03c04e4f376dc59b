import { InvalidArgumentError } from 'commander';
import type { ValueType } from '../settings/value-types.ts';

/** A parser for commander, so that an option's value is spelled like a setting's. */
export function parsedAs<T>(type: ValueType<T>): (text: string) => T {
  return (text) => {
    const value = type.parse(text.trim());
    if (value !== undefined) return value;
    throw new InvalidArgumentError(`Expected ${type.expected}, such as ${type.example}.`);
  };
}
