import { readFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, ShoalError } from '#common/errors';
import { type Report, scoreOf } from './result.ts';

/** Less than this is within what one machine gives from run to run. */
const TOLERANCE = 0.1;

export interface Change {
  readonly id: string;
  readonly title: string;
  readonly before: number;
  readonly now: number;
  readonly verdict: 'regressed' | 'improved' | 'same';
}

/** Refuses, before anything is measured, one that this run could not be compared with. */
export function readEarlier(file: string, workload: Report['workload']): Report {
  try {
    const report = JSON.parse(new TextDecoder().decode(readFileSync(file))) as Partial<Report> | null;
    if (!Array.isArray(report?.results) || !report.workload)
      throw new Error('it is not from "shoal bench --json"');
    if (!isDeepStrictEqual({ ...report.workload, rounds: 0 }, { ...workload, rounds: 0 }))
      throw new Error('it was run with another --size, --quick or --master, or by another benchmark');
    return report as Report;
  } catch (cause) {
    throw new ShoalError('INVALID_ARGUMENT', `cannot compare with ${file}: ${messageOf(cause)}`, { cause });
  }
}

/**
 * Compares ratios, and amounts of memory and disk, but no bare rate or time, which says more about the machine. A
 * median has changed if it has moved by the tolerance, and out of the earlier rounds' range.
 */
export function compare(earlier: Report, later: Report): Change[] {
  return later.results.flatMap((result) => {
    const { id, title, better, against, unit } = result;
    const old = earlier.results.find((one) => one.id === id);
    const [before, now] = [old && scoreOf(old), scoreOf(result)?.median];
    if (!before || now === undefined || (!against && !unit.endsWith('B'))) return [];
    const fell = now < Math.min(before.min, before.median * (1 - TOLERANCE));
    const rose = now > Math.max(before.max, before.median * (1 + TOLERANCE));
    const verdict = !fell && !rose ? 'same' : fell === (better === 'higher') ? 'regressed' : 'improved';
    return { id, title, before: before.median, now, verdict };
  });
}
