import type { Logger } from 'pino';
import { getOrAdd } from '#common/collections';
import { messageOf } from '#common/errors';
import { KIB } from '#common/protocol/limits';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import type { Copy } from '../copies/copy.ts';

const MAX_LOOK_MS = 15_000;
/** A read counts for at least this much, since a small one costs the disk a seek all the same. */
const LEAST_READ_BYTES = 256 * KIB;

interface ScrubParts {
  readonly clock: Clock;
  readonly log: Logger;
  readonly intervalMs: number;
  /** A rate of 0 stops the scrub for now. */
  readonly bytesPerSecond: () => number;
  readonly copies: () => Copy[];
  /** Reads a copy back, and yields the size of each read. */
  readonly patrol: (copy: Copy) => AsyncIterable<number>;
  readonly counted: (sizeBytes: number) => void;
}

/** Reads one store's copies back in turn, slowly, so that damage is mended while the other copy is still sound. */
export function startBackgroundScrub(parts: ScrubParts): Timer {
  const { clock, intervalMs, bytesPerSecond } = parts;
  // A copy counts as read when it is first seen, so most are deleted before their first turn.
  const readAt = new WeakMap<Copy, number>();
  let state: 'idle' | 'running' | 'cancelled' = 'idle';
  const mayRead = ({ dropped }: Copy): boolean => !dropped && state === 'running' && bytesPerSecond() > 0;

  const readBack = async (copy: Copy): Promise<void> => {
    for await (const sizeBytes of parts.patrol(copy)) {
      parts.counted(sizeBytes);
      const pauseMs = (Math.max(sizeBytes, LEAST_READ_BYTES) / bytesPerSecond()) * 1000;
      if (mayRead(copy))
        await new Promise<void>((resolve) => clock.after(pauseMs, resolve, { background: true }));
      if (!mayRead(copy)) return;
    }
  };
  const round = async (): Promise<void> => {
    state = 'running';
    for (const copy of parts.copies()) {
      if (clock.now() - getOrAdd(readAt, copy, () => clock.now()) < intervalMs || !mayRead(copy)) continue;
      readAt.set(copy, clock.now());
      await readBack(copy).catch((error: unknown) => {
        if (mayRead(copy))
          parts.log.warn({ copy: copy.key }, `cannot scrub in ${copy.place}: ${messageOf(error)}`);
      });
    }
    if (state === 'running') state = 'idle';
  };
  const timer = every(clock, Math.min(MAX_LOOK_MS, intervalMs / 2), () => state === 'idle' && void round());
  return {
    cancel() {
      state = 'cancelled';
      timer.cancel();
    },
  };
}
