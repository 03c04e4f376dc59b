import { ShoalError } from '#common/errors';
import type { KnownWorker } from './known-worker.ts';
import type { WorkerTracker } from './worker-tracker.ts';

export function namesOf({ id, name, registration }: KnownWorker): string[] {
  return [id, name, registration.host];
}

/** The worker that an operator means by an id, a host, or a host and push port. */
export function findWorker(tracker: WorkerTracker, name: string): KnownWorker {
  const all = tracker.all();
  const named = all.filter((worker) => namesOf(worker).includes(name));
  // A worker that was replaced by a new one on the same address lingers until it is lost.
  const connected = named.filter(({ session }) => session);
  const [worker, ...rest] = connected.length > 0 ? connected : named;
  if (worker && rest.length === 0) return worker;
  const list = (worker ? named : all).slice(0, 10).map((one) => `${one.id} (${one.name})`);
  const choices = list.join(', ') || 'none';
  if (worker)
    throw new ShoalError('INVALID_ARGUMENT', `${JSON.stringify(name)} names several workers: ${choices}`);
  throw new ShoalError(
    'NOT_FOUND',
    `there is no worker ${JSON.stringify(name)}; the workers are: ${choices}`,
  );
}
