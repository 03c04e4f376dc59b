// Only a disk's own faults may take it out of service. A process that is short of something would condemn them all.
import { hasCode, ShoalError } from '#common/errors';
import type { Clock, Timer } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import { seconds } from '#common/runtime/waiting';
import type { Disk } from './disk.ts';

/** The process or the system has run out of something, or a call of ours was wrong. */
const PROCESS_CODES = [
  'EMFILE',
  'ENFILE',
  'ENOMEM',
  'ENOBUFS',
  'ENOLCK',
  'EAGAIN',
  'EINTR',
  'EBADF',
  'EFAULT',
  'EINVAL',
];
/** An operation that waits longer than this for a thread has met a long queue. */
const QUEUED_MS = 500;

/** A fault that Shoal has found in a directory, where the system reported none. */
export function diskFault(message: string): Error {
  return Object.assign(new Error(message), { code: 'EDISK' });
}

/** Any other error of the system counts, since file systems differ in what they report. */
export function isDiskFault(error: unknown): boolean {
  if (!(error instanceof Error) || error instanceof ShoalError || !('code' in error)) return false;
  return !String(error.code).startsWith('ERR_') && !hasCode(error, ...PROCESS_CODES);
}

/**
 * Calls `overdue` if an operation that starts now is still under way after `limitMs`. Time in the queue for Node's
 * threads is not the disk's, so the count starts again whenever that queue is found to be long.
 */
export function watchOperation(
  parts: { readonly disk: Disk; readonly clock: Clock },
  limitMs: number,
  overdue: () => void,
): Timer {
  const { disk } = parts;
  const clock = runningClock(parts.clock);
  let cancelled = false;
  let halves = 0;
  const check = async (): Promise<void> => {
    const askedAt = clock.now();
    await disk.awaitTurn();
    if (cancelled) return;
    halves = clock.now() - askedAt > QUEUED_MS ? 0 : halves + 1;
    if (halves === 2) overdue();
    else timer = clock.after(limitMs / 2, () => void check());
  };
  let timer = clock.after(limitMs / 2, () => void check());
  return {
    cancel() {
      cancelled = true;
      timer.cancel();
    },
  };
}

/** Stops waiting for work that the disk has held up for `limitMs`. The work itself goes on. */
export function withinDiskTime<T>(
  parts: Parameters<typeof watchOperation>[0],
  limitMs: number,
  what: string,
  work: Promise<T>,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const watch = watchOperation(parts, limitMs, () => {
      reject(new ShoalError('TIMEOUT', `${what} took more than ${seconds(limitMs)}`));
    });
    work.finally(watch.cancel.bind(watch)).then(resolve, reject);
  });
}
