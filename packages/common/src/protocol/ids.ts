import { createHash } from 'node:crypto';
import { ShoalError } from '../errors.ts';
import { checkInteger, MAX_MAPS } from './limits.ts';
import type { Interval, ShuffleShape } from './messages.ts';

export const ATTEMPT_BYTES = 16;

/** Shuffles and applications are named by the random id of the master's state and a counter. */
export function issueId(state: string, counter: number): string {
  return `${state}-${counter}`;
}

export function parseId(id: string): { state: string; counter: number } | undefined {
  const match = /^([0-9a-f]{16})-([1-9]\d{0,14})$/.exec(id);
  return match ? { state: match[1]!, counter: Number(match[2]) } : undefined;
}

export function checkAttempt(attempt: string): void {
  if (!/^[0-9a-f]{32}$/.test(attempt)) {
    throw new ShoalError('INVALID_ARGUMENT', 'an attempt id must be 32 lower-case hexadecimal digits');
  }
}

/** The ids in a field that has 16 bytes an attempt. */
export function splitAttempts(attempts: Buffer): string[] {
  const length = attempts.length / ATTEMPT_BYTES;
  checkInteger('the number of attempts', length, 0, MAX_MAPS);
  return Array.from({ length }, (_, index) =>
    attempts.toString('hex', index * ATTEMPT_BYTES, (index + 1) * ATTEMPT_BYTES),
  );
}

export function digestOf(attempts: Uint8Array): string {
  return createHash('sha256').update(attempts).digest('hex').slice(0, 32);
}

type RangeShape = Pick<ShuffleShape, 'partitions' | 'rangeSize'>;

export function rangeCount(shape: RangeShape): number {
  return Math.ceil(shape.partitions / shape.rangeSize);
}

export function rangeOf(shape: RangeShape, partition: number): number {
  return Math.floor(partition / shape.rangeSize);
}

export function partitionsOf(shape: RangeShape, range: number): Interval {
  return { from: range * shape.rangeSize, to: Math.min((range + 1) * shape.rangeSize, shape.partitions) };
}
