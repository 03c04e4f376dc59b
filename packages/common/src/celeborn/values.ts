import { ShoalError } from '../errors.ts';
import { duration, formatSize } from '../settings/value-types.ts';

// Each of these reads a value as Celeborn does, and gives it as Shoal's settings take it.

const MILLISECONDS = new Map(
  Object.entries({ us: 0.001, ms: 1, s: 1000, m: 60_000, min: 60_000, h: 3_600_000, d: 86_400_000 }),
);

/** The message completes "KEY is VALUE: ". */
export function malformed(expected: string): never {
  throw new ShoalError('INVALID_CONFIG', `expected ${expected}`);
}

/** A bare number is milliseconds, for every key that carries over. */
export function time(text: string): string {
  const [, digits, unit = 'ms'] = /^(-?\d+) *([a-z]+)?$/.exec(text.toLowerCase()) ?? [];
  const factor = MILLISECONDS.get(unit);
  if (!digits || !factor) malformed('a whole number with us, ms, s, m, min, h or d');
  return duration().format(Math.trunc(Number(digits) * factor));
}

/** A bare number is bytes, and `64kb`, `64Ki` and `64KiB` are all binary. */
export function byteCount(text: string): number {
  const [, digits, prefix = 'b'] = /^(\d+) *(?:b|([kmgtp])i?b?)?$/.exec(text.toLowerCase()) ?? [];
  if (!digits) malformed('a whole number with b, k, m, g, t or p');
  return Number(digits) * 1024 ** 'bkmgtp'.indexOf(prefix);
}

export function bytes(text: string): string {
  return formatSize(byteCount(text));
}

export function whole(text: string): string {
  return /^[+-]?\d+$/.test(text) ? String(Number(text)) : malformed('a whole number');
}

export function fraction(text: string): string {
  return text && Number.isFinite(Number(text)) ? String(Number(text)) : malformed('a number');
}

export function choice(...choices: string[]): (text: string) => string {
  return (text) =>
    choices.find((one) => one === text.toLowerCase()) ?? malformed(`one of ${choices.join(', ')}`);
}

export const flag = choice('true', 'false');

export function isOn(text: string | undefined): boolean {
  return text?.toLowerCase() === 'true';
}

export function isOff(text: string | undefined): boolean {
  return text?.toLowerCase() === 'false';
}

export function items(text: string): string[] {
  return text
    .split(',')
    .map((item) => item.trim())
    .filter(Boolean);
}

function directoryOption(text: string): string {
  const [, name, value] = /^(capacity|disktype|flushthread)=(\w+)$/.exec(text.toLowerCase()) ?? [];
  if (!value)
    malformed('paths with commas between them, each with any of :capacity=, :disktype= and :flushthread=');
  return `${name}=${name === 'capacity' ? bytes(value) : value}`;
}

/** A list such as `/mnt/disk1:capacity=1T:disktype=SSD,/mnt/disk2`. Of an option that is given twice, the last counts. */
export function directories(text: string): string {
  const list = items(text).map((item) => {
    const [path = '', ...typed] = item.replace(/:+$/, '').split(':');
    const options = new Map(typed.map(directoryOption).map((option) => [option.split('=')[0], option]));
    return [path, ...options.values()].join(':');
  });
  return list.join(',');
}
