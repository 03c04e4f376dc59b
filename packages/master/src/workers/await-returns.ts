import type { Clock } from '#common/runtime/clock';
import { sleep } from '#common/runtime/waiting';
import type { Uptime } from '../uptime.ts';
import type { WorkerRegistry } from './worker-registry.ts';

/** Workers that a frozen leader holds need this long to give it up. */
const FIRST_RETURN_MS = 10_000;
/** Once one is back, the others that are alive are close behind. */
const OTHERS_MS = 3000;
const POLL_MS = 20;

/** Whether the workers that a new master knows from its store have found it, or have had the time. */
export function haveReturned(registry: WorkerRegistry, uptime: Uptime): boolean {
  return (
    uptime.now() >= Math.min(FIRST_RETURN_MS, registry.firstAdmittedAt + OTHERS_MS) ||
    !registry.all().some(({ awaited }) => awaited)
  );
}

/** Gives a wait for that. The master places and repairs nothing before. */
export function awaitReturns(
  registry: WorkerRegistry,
  uptime: Uptime,
  clock: Clock,
): (signal: AbortSignal) => Promise<void> {
  return async (signal) => {
    while (!haveReturned(registry, uptime)) await sleep(clock, POLL_MS, signal);
  };
}
