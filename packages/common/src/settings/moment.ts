import { ShoalError } from '../errors.ts';
import { duration } from './value-types.ts';

const AGO = duration({ min: 0, max: Number.MAX_SAFE_INTEGER });
/** A query string turns the plus of an offset into a space. */
const DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[-+ ]\d\d:\d\d)?)?$/i;

/** Reads a date, which with no zone is local, a time ago such as `12h`, or milliseconds since 1970. */
function parseMoment(name: string, typed: string): number {
  const text = typed.trim();
  if (/^\d{12,15}$/.test(text)) return Number(text);
  const agoMs = AGO.parse(text);
  if (agoMs !== undefined) return Math.max(0, Date.now() - agoMs);
  const [, day = '', time = '00:00', zone = ''] = DATE.exec(text) ?? [];
  const timeMs = Date.parse(`${day}T${time}${zone.toUpperCase().replace(' ', '+')}`);
  // The parser takes 30 February for a day in March.
  if (day && !Number.isNaN(timeMs) && new Date(day).toISOString().startsWith(day)) return Math.max(0, timeMs);
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `${name} cannot be ${JSON.stringify(typed)}: give a time such as 2026-05-31 or 2026-05-31T22:00Z, or how long ago, such as 12h`,
  );
}

/** Gives a period as a `HistoryRequest` has it. An end that is empty or absent is open. */
export function parsePeriod({ from, to }: { from?: string; to?: string }): { fromMs: number; toMs?: number } {
  const [fromMs, toMs] = [from ? parseMoment('from', from) : 0, to ? parseMoment('to', to) : undefined];
  if (toMs !== undefined && toMs < fromMs)
    throw new ShoalError('INVALID_ARGUMENT', `the period ends before it begins: from ${from} to ${to}`);
  return { fromMs, toMs };
}
