import type { Link, LinkListener } from '#common/control/channel';
import { messageOf, ShoalError, toShoalError } from '#common/errors';
import { checkInteger, checkName } from '#common/protocol/limits';
import { type CopyKey, decode, type Registration, type WorkerMessage } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import type { Log } from '../events.ts';
import type { Balancer } from '../placement/balancer.ts';
import type { Allowances } from '../quotas/allowances.ts';
import type { Catalog } from '../state/catalog.ts';
import type { Journal } from '../store/journal.ts';
import type { Uptime } from '../uptime.ts';
import type { KnownWorker } from './known-worker.ts';
import type { WorkerRegistry } from './worker-registry.ts';
import { QUICK_COMMAND_MS, WorkerSession } from './worker-session.ts';

const TWIN_PING_MS = 2000;
/** All at once could stall a leader for longer than its lease, and then the next leader too. */
const COPIES_PER_PAGE = 1000;

interface GateParts {
  readonly catalog: Catalog;
  readonly registry: WorkerRegistry;
  readonly allowances: Allowances;
  readonly balancer: Balancer;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly uptime: Uptime;
  readonly log: Log;
  readonly heartbeatMs: number;
}

/** Takes a worker's new stream: checks its registration, welcomes it, and then hears its heartbeats. */
export function acceptWorker(link: Link, parts: GateParts): LinkListener {
  const { clock, uptime, log } = parts;
  const session = new WorkerSession(link, parts.journal, clock);
  let worker: KnownWorker | undefined;
  let registering = false;

  const refuse = (error: unknown): void => {
    greeting.cancel();
    if (session.open) log.warn({}, `refused a worker: ${messageOf(error)}`);
    session.close(toShoalError(error));
  };
  const greeting = runningClock(clock).after(QUICK_COMMAND_MS, () => {
    refuse(new ShoalError('UNAVAILABLE', 'no registration came on the stream'));
  });

  const hear = async ({ registration, heartbeat, reply, usage }: WorkerMessage): Promise<void> => {
    parts.registry.noteContact();
    if (registration && !registering) {
      registering = true;
      greeting.cancel();
      await checkRegistration(registration, parts);
      if (!session.open) return;
      worker = parts.registry.admit(registration, session);
      await welcome(worker, session, parts);
      return;
    }
    if (!worker) throw new ShoalError('INVALID_ARGUMENT', 'a worker must register first');
    worker.heardAt = uptime.now();
    if (reply) session.replied(reply);
    if (usage) parts.allowances.reported(worker, usage);
    if (usage) parts.balancer.reported(usage);
    if (heartbeat) parts.registry.heartbeat(worker, heartbeat);
    for (const key of heartbeat?.damaged ?? []) noteDamage(key, session, parts);
  };

  return {
    message(bytes) {
      try {
        if (session.open) hear(decode('WorkerMessage', bytes)).catch(refuse);
      } catch (error) {
        refuse(error);
      }
    },
    closed() {
      greeting.cancel();
      if (!session.open) return;
      if (worker) log.warn({ worker: worker.id, address: worker.name }, 'worker disconnected');
      session.close(new ShoalError('UNAVAILABLE', `worker ${worker?.name ?? ''} has disconnected`));
    },
  };
}

async function checkRegistration(
  registration: Registration,
  { catalog, registry }: GateParts,
): Promise<void> {
  const [ours, theirs] = [catalog.state.cluster, registration.cluster].map((name) => JSON.stringify(name));
  if (ours !== theirs) {
    throw new ShoalError(
      'INVALID_CONFIG',
      `rss.cluster.name is ${theirs} on the worker and ${ours} on the master`,
    );
  }
  if (
    ![registration.worker, ...registration.stores.map(({ id }) => id)].every((id) =>
      /^[0-9a-f]{16}$/.test(id),
    )
  ) {
    throw new ShoalError('INVALID_ARGUMENT', 'worker and store ids must be 16 hexadecimal digits');
  }
  checkName('host', registration.host);
  checkInteger('push port', registration.pushPort, 1, 65535);
  checkInteger('fetch port', registration.fetchPort, 1, 65535);

  // The stream of a worker that was killed may linger. One that still answers belongs to a twin.
  const twin = registry.get(registration.worker);
  if (!twin?.session || twin.registration.incarnation === registration.incarnation) return;
  const [ping] = await Promise.allSettled([twin.session.ask({ ping: {} }, TWIN_PING_MS)]);
  if (ping.status === 'fulfilled') {
    const advice = 'its directories were copied or split from this one: give this worker empty ones';
    throw new ShoalError(
      'CONFLICT',
      `the running worker ${twin.name} has the same id, ${twin.id}; ${advice}`,
    );
  }
}

/** Each page is made from the state as it is then, so it agrees with the commands that pass between the pages. */
async function welcome(worker: KnownWorker, session: WorkerSession, parts: GateParts): Promise<void> {
  const { catalog, registry, heartbeatMs } = parts;
  const held = worker.stores.flatMap(({ id }) =>
    catalog.copies.locationsOn(id).map((location) => ({ location, id })),
  );
  for (let from = 0; ; from += COPIES_PER_PAGE) {
    const page = held
      .slice(from, from + COPIES_PER_PAGE)
      .filter(({ location, id }) => !location.shuffle.deleted && location.stores.includes(id));
    const copies = page.map(({ location, id }) => registry.assignment(location, id));
    const owners = new Set(page.map(({ location }) => location.shuffle.application));
    const allowances = [...owners].map((owner) => parts.allowances.for(worker, owner));
    if (from + COPIES_PER_PAGE >= held.length) {
      const { id: state, issued, overrides } = catalog.state;
      session.tell({
        welcome: { state, issued, overrides, copies, heartbeatMs },
        allowances,
      });
      return;
    }
    await session.ask({ open: { copies }, allowances });
  }
}

function noteDamage(key: CopyKey, session: WorkerSession, { catalog, registry }: GateParts): void {
  const location = catalog.shuffles
    .get(key.shuffle)
    ?.locations[key.range]?.find(({ epoch }) => epoch === key.epoch);
  if (!location || location.uneven) return;
  if (location.stores.length > 1) catalog.updateLocation(location, { uneven: true });
  // A lone copy has nothing to be topped up from, and a pull from nowhere ends its reports.
  else if (location.stores[0] === key.store)
    session.tell({ pull: { copy: registry.assignment(location, key.store) } });
}
