import type { Clock } from '#common/runtime/clock';
import { sleep } from '#common/runtime/waiting';
import type { Uptime } from '../uptime.ts';
import type { WorkerRegistry } from './worker-registry.ts';

/** Workers that a frozen leader holds need this long to give it up. */
const FIRST_RETURN_MS = 10_000;
/** Once one is back, the others that are alive are close behind. */
const OTHERS_MS = 3000;
const POLL_MS = 20;

/** Gives a wait for the workers that a new master knows from its store to find it. It places nothing before. */
export function awaitReturns(
  registry: WorkerRegistry,
  uptime: Uptime,
  clock: Clock,
): (signal: AbortSignal) => Promise<void> {
  const isOver = (): boolean =>
    uptime.now() >= Math.min(FIRST_RETURN_MS, registry.firstAdmittedAt + OTHERS_MS) ||
    !registry.all().some(({ awaited }) => awaited);
  return async (signal) => {
    while (!isOver()) await sleep(clock, POLL_MS, signal);
  };
}
