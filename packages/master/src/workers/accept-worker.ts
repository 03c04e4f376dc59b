import type { Link, LinkListener } from '#common/control/channel';
import { messageOf, ShoalError, toShoalError } from '#common/errors';
import { checkInteger, checkName } from '#common/protocol/limits';
import {
  bodyOf,
  type CopyKey,
  decode,
  type Registration,
  type WorkerMessage,
} from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import type { Log } from '../events.ts';
import type { Drainer } from '../healing/drainer.ts';
import type { Recorder } from '../history/recorder.ts';
import type { Balancer } from '../placement/balancer.ts';
import type { Allowances } from '../quotas/allowances.ts';
import type { Catalog } from '../state/catalog.ts';
import type { Journal } from '../store/journal.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import type { Offloader } from '../tier/offloader.ts';
import type { RoomMaker } from '../tier/room-maker.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import type { Uptime } from '../uptime.ts';
import type { KnownWorker } from './known-worker.ts';
import { QUICK_COMMAND_MS, WorkerSession } from './worker-session.ts';
import type { WorkerTracker } from './worker-tracker.ts';

const TWIN_PING_MS = 2000;
/** All at once could stall a leader for longer than its lease, and then the next leader too. */
const COPIES_PER_PAGE = 1000;

interface AcceptParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly allowances: Allowances;
  readonly recorder: Recorder;
  readonly balancer: Balancer;
  readonly drainer: Drainer;
  readonly tier: TierHealth;
  readonly servers: ObjectServers;
  readonly offloader: Offloader;
  readonly roomMaker: RoomMaker;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly uptime: Uptime;
  readonly log: Log;
  readonly heartbeatMs: number;
}

/** Takes a worker's new stream: checks its registration, welcomes it, and then hears its heartbeats. */
export function acceptWorker(link: Link, parts: AcceptParts): LinkListener {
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

  const register = async (registration: Registration): Promise<void> => {
    registering = true;
    greeting.cancel();
    await checkRegistration(registration, parts);
    if (!session.open) return;
    worker = parts.tracker.admit(registration, session);
    await welcome(worker, session, parts);
  };

  const receive = (message: WorkerMessage): void => {
    const { kind, body } = bodyOf('WorkerMessage', message);
    parts.tracker.noteContact();
    if (kind === 'registration' && !registering) return void register(body).catch(refuse);
    if (!worker) throw new ShoalError('INVALID_ARGUMENT', 'a worker must register first');
    worker.heardAt = uptime.now();
    switch (kind) {
      case 'reply':
        return session.replied(body);
      case 'usage':
        parts.allowances.reported(worker, body);
        parts.recorder.reported(body);
        return parts.balancer.reported(body);
      case 'heartbeat':
        parts.tracker.heartbeat(worker, body);
        parts.servers.heard(worker);
        parts.drainer.heard(worker);
        parts.roomMaker.offered(worker, body.cold);
        return body.damaged.forEach((key) => noteDamage(key, session, parts));
      case 'registration':
      case 'proof':
      case undefined:
        // These only show that the worker is alive.
        return;
    }
  };

  return {
    message(bytes) {
      try {
        if (session.open) receive(decode('WorkerMessage', bytes));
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
  { catalog, tracker }: AcceptParts,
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
  const twin = tracker.get(registration.worker);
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
async function welcome(worker: KnownWorker, session: WorkerSession, parts: AcceptParts): Promise<void> {
  const { catalog, tracker, heartbeatMs } = parts;
  const held = worker.stores.flatMap(({ id }) =>
    catalog.copies.locationsOn(id).map((location) => ({ location, id })),
  );
  for (let from = 0; ; from += COPIES_PER_PAGE) {
    const page = held
      .slice(from, from + COPIES_PER_PAGE)
      .filter(({ location, id }) => !location.shuffle.deleted && location.stores.includes(id));
    const copies = page.map(({ location, id }) => tracker.assignment(location, id));
    const owners = new Set(page.map(({ location }) => location.shuffle.application));
    const allowances = [...owners].map((owner) => parts.allowances.for(worker, owner));
    if (from + COPIES_PER_PAGE >= held.length) {
      const { id: state, issued, overrides } = catalog.state;
      session.tell({
        welcome: { state, issued, overrides, copies, heartbeatMs, drains: true, tiered: parts.tier.on },
        allowances,
      });
      return;
    }
    await session.ask({ open: { copies }, allowances });
  }
}

function noteDamage(
  key: CopyKey,
  session: WorkerSession,
  { catalog, tracker, offloader }: AcceptParts,
): void {
  const location = catalog.location(key);
  if (!location || location.uneven) return;
  if (location.object) return offloader.uncache(location, [key.store]);
  if (location.stores.length > 1) catalog.updateLocation(location, { uneven: true });
  // A lone copy has nothing to be topped up from, and a pull from nowhere ends its reports.
  else if (location.stores[0] === key.store)
    session.tell({ pull: { copy: tracker.assignment(location, key.store) } });
}
