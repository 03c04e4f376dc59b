import { existsSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** How the text of a setting becomes a value, and back. */
export interface ValueType<T> {
  /** Completes "expected ...". */
  readonly expected: string;
  readonly example: string;
  /** Its text must not be shown. */
  readonly confidential?: boolean;
  /** Gives undefined for text that is not what is expected. */
  parse(text: string): T | undefined;
  format(value: T): string;
  /** Why this text, though it parses, is not what someone who wrote it into a file can have meant. */
  misreading?(text: string): string | undefined;
}

type Units = readonly (readonly [name: string, factor: number, spellings: RegExp])[];

const SIZE_UNITS: Units = [
  ['t', 2 ** 40, /^t(i?b?)$/],
  ['g', 2 ** 30, /^g(i?b?)$/],
  ['m', 2 ** 20, /^m(i?b?)$/],
  ['k', 2 ** 10, /^k(i?b?)$/],
  ['b', 1, /^(b|bytes?)$/],
];

const DURATION_UNITS: Units = [
  ['d', 86_400_000, /^(d|days?)$/],
  ['h', 3_600_000, /^(h|hrs?|hours?)$/],
  ['min', 60_000, /^(m|mins?|minutes?)$/],
  ['s', 1000, /^(s|secs?|seconds?)$/],
  ['ms', 1, /^(ms|millis(econds?)?)$/],
];

/** `setTimeout` fires at once when given more than about 24.8 days. */
const LONGEST_TIMEOUT_MS = 24 * 86_400_000;

function parseQuantity(text: string, units: Units, bareFactor: number | undefined): number | undefined {
  const [, digits, unit] = /^(\d+(?:\.\d+)?)\s*([a-z]*)$/.exec(text.toLowerCase()) ?? [];
  if (digits === undefined) return undefined;
  if (!unit && Number(digits) === 0) return 0;
  const factor = unit ? units.find(([, , spellings]) => spellings.test(unit))?.[1] : bareFactor;
  // "1.024" bytes is someone's thousands separator, not a fraction of a byte.
  if (factor === undefined || (factor === 1 && digits.includes('.'))) return undefined;
  return Math.round(Number(digits) * factor);
}

function formatQuantity(value: number, units: Units): string {
  const unit = units.find(([, factor]) => value % factor === 0);
  return value === 0 || !unit ? String(value) : `${value / unit[1]}${unit[0]}`;
}

function within(value: number | undefined, min: number, max: number): number | undefined {
  return value !== undefined && value >= min && value <= max ? value : undefined;
}

function describeBounds(min: number, max: number, format: (value: number) => string): string {
  if (max < Number.MAX_SAFE_INTEGER) return ` from ${format(min)} to ${format(max)}`;
  return min > 0 ? ` of at least ${format(min)}` : '';
}

export function formatSize(bytes: number): string {
  return formatQuantity(bytes, SIZE_UNITS);
}

function formatDuration(ms: number): string {
  return formatQuantity(ms, DURATION_UNITS);
}

export function size({ min = 0, max = Number.MAX_SAFE_INTEGER, bareFactor = 1 } = {}): ValueType<number> {
  return {
    expected: `a size${describeBounds(min, max, formatSize)}`,
    example: formatSize(Math.min(max, Math.max(min, 64 * 2 ** 20))),
    parse: (text) => within(parseQuantity(text, SIZE_UNITS, bareFactor), min, max),
    format: formatSize,
  };
}

export function duration({ min = 1, max = LONGEST_TIMEOUT_MS } = {}): ValueType<number> {
  return {
    expected: `a duration with a unit${describeBounds(min, max, formatDuration)}`,
    example: '120s',
    parse: (text) => within(parseQuantity(text, DURATION_UNITS, undefined), min, max),
    format: formatDuration,
  };
}

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): ValueType<number> {
  return {
    expected: `a whole number${describeBounds(min, max, String)}`,
    example: String(Math.min(max, Math.max(min, 8))),
    parse: (text) => (/^[+-]?\d+$/.test(text) ? within(Number(text), min, max) : undefined),
    format: String,
  };
}

export const port: ValueType<number> = {
  ...integer(0, 65_535),
  expected: 'a port from 0 to 65535',
  example: '9097',
};

export const slotCount: ValueType<number> = {
  expected: '-1 or a positive whole number',
  example: '4096',
  parse: (text) => (text === '-1' ? -1 : integer(1, 2 ** 32 - 1).parse(text)),
  format: String,
};

export const share: ValueType<number> = {
  expected: 'a number from 0 to 1',
  example: '0.1',
  parse: (text) => (/^\d*\.?\d+$/.test(text) ? within(Number(text), 0, 1) : undefined),
  format: String,
};

export const flag: ValueType<boolean> = {
  expected: 'true or false',
  example: 'true',
  parse: (text) => (/^(true|false)$/i.test(text) ? text.toLowerCase() === 'true' : undefined),
  format: String,
};

export function oneOf<const T extends string>(first: T, ...rest: T[]): ValueType<T> {
  const choices = [first, ...rest];
  return {
    expected: `one of ${choices.join(', ')}`,
    example: first,
    parse: (text) => choices.find((choice) => choice === text.toLowerCase()),
    format: String,
  };
}

export const name: ValueType<string> = {
  expected: 'a name of up to 200 characters',
  example: 'production',
  parse: (text) => (text.length > 0 && text.length <= 200 ? text : undefined),
  format: String,
};

/** Variables, patterns, quotes, URLs and other programs' separators, each up to the end of the name that holds it. */
const NOT_LITERAL = /^(?:.*(?:\$[{(a-z_]|[*{}[\]，]|:(?=\/)|\s;|[;"'”’]$)|["'“‘]|~(?=[^/]))[^/]*/i;

function expandHome(text: string): string {
  return resolve(text.replace(/^~(?=\/|$)/, homedir));
}

export const path: ValueType<string> = {
  expected: 'a path',
  example: '/mnt/disk1',
  // "/a /b" and "/a;/b" are lists with the wrong separator, far more often than names.
  parse: (text) => (text && !/[\s;]\//.test(text) ? expandHome(text) : undefined),
  format: String,
  // Taken as it stands, such a path would put data in a new folder on the wrong disk. One that exists is meant.
  misreading(text) {
    const part = NOT_LITERAL.exec(text)?.[0];
    if (part === undefined || existsSync(expandHome(part))) return undefined;
    return `a path takes no variables, patterns or URLs, and nothing is named ${JSON.stringify(part)}`;
  },
};

/** A list may be written as in YAML or JSON. */
export function itemsOf(text: string): string[] {
  const inner = /^\[([^[\]]*)\]$/.exec(text)?.[1];
  const parts = (inner === undefined || isIPv6(inner) ? text : inner).split(',');
  return parts.map((part) => part.trim().replace(/^(["'])(.*)\1$/, '$2')).filter(Boolean);
}

/** Comma separated. A stray comma is harmless, but an empty list is not a value. */
export function listOf<T>(item: ValueType<T>, expected: string, example: string): ValueType<readonly T[]> {
  return {
    expected,
    example,
    parse(text) {
      const items = itemsOf(text).map((part) => item.parse(part));
      return items.length > 0 && items.every((value) => value !== undefined) ? items : undefined;
    },
    format: (items) => items.map((value) => item.format(value)).join(','),
    misreading: (text) =>
      itemsOf(text)
        .map((part) => item.misreading?.(part))
        .find(Boolean),
  };
}
