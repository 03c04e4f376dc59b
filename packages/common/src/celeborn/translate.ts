import { DECLARATIONS, type Key } from '../settings/keys.ts';
import { COUNTERPARTS } from './counterparts.ts';
import { presentName } from './former-names.ts';
import { keyPattern } from './patterns.ts';
import {
  carried,
  type Dropped,
  type Neighbours,
  notNeeded,
  unknown,
  unsupported,
  type Verdict,
} from './verdict.ts';
import { WITHOUT_COUNTERPART } from './without-counterpart.ts';

const NO_SUCH_KEY = unknown('Celeborn 0.7 has no such key');

/** The counterparts that only the Spark plugin reads. */
export const SPARK_ONLY_KEYS: readonly string[] = ['fallback.policy'];

export function isCelebornKey(name: string): boolean {
  return /^(spark\.)?celeborn\./i.test(name);
}

function counterpartOf(key: string): (typeof COUNTERPARTS)[number] | undefined {
  return COUNTERPARTS.find(([keys]) => keyPattern(keys).test(key));
}

function withoutCounterpart(key: string, text?: string): Dropped {
  const [verdict = NO_SUCH_KEY, , harmless] =
    WITHOUT_COUNTERPART.find(([, keys]) => keyPattern(keys).test(key)) ?? [];
  return text !== undefined && harmless?.test(text)
    ? notNeeded('this value asks for nothing that Shoal lacks')
    : verdict;
}

/** What becomes of a key, given by its present name. Throws `INVALID_CONFIG` for a value that Celeborn would refuse. */
export function translate(key: string, text: string, neighbour: Neighbours): Verdict {
  const counterpart = counterpartOf(key);
  if (!counterpart) return withoutCounterpart(key, text);
  const [, ours, translateValue, note] = counterpart;
  if (text.includes('${')) return unsupported(`Shoal fills in no variables: set rss.${ours} yourself`);
  const value = translateValue(text, neighbour);
  return typeof value === 'string' ? carried(ours, value, note) : value;
}

/** Turns a value that is beyond the bounds of Shoal's key into one that is unsupported. */
export function withinBounds(verdict: Verdict): Verdict {
  if (verdict.kind !== 'carried over' || !Object.hasOwn(DECLARATIONS, verdict.key)) return verdict;
  const { type } = DECLARATIONS[verdict.key as Key];
  return type.parse(verdict.value) === undefined
    ? unsupported(`rss.${verdict.key} takes ${type.expected}, not ${JSON.stringify(verdict.value)}`)
    : verdict;
}

/** What to do about a key of Celeborn's that stands where Shoal's belong. */
export function celebornHint(name: string): string {
  const key = presentName(name);
  const ours = counterpartOf(key)?.[1];
  if (ours) return `Shoal's is ${SPARK_ONLY_KEYS.includes(ours) ? 'spark.' : ''}rss.${ours}`;
  const { kind, why } = withoutCounterpart(key);
  return kind === 'unknown' ? why : `it is ${kind} (${why})`;
}
