import { hasCode } from '#common/errors';
import { sleep } from '#common/runtime/waiting';
import type { Session } from './session.ts';

const PAUSE_MS = 1000;

/** Repeats a call that a reachable master could not place, `rss.register.shuffle.max.retry` times. */
export async function retryPlacement<T>(
  { settings, clock }: Session,
  signal: AbortSignal,
  call: () => Promise<T>,
): Promise<T> {
  for (let retries = 0; ; retries++) {
    try {
      return await call();
    } catch (error) {
      if (!hasCode(error, 'NO_CAPACITY') || retries >= settings['register.shuffle.max.retry']) throw error;
    }
    await sleep(clock, PAUSE_MS, signal);
  }
}
