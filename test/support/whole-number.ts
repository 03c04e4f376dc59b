import { InvalidArgumentError } from 'commander';

/** Parses a command-line count or seed. */
export function wholeNumber(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Expected a whole number of up to nine digits.');
}
