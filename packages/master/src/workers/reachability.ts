import { LRUCache } from 'lru-cache';
import type { Problem } from '#common/protocol/messages';
import type { Log } from '../events.ts';
import type { ApplicationState } from '../state/entities.ts';
import type { Uptime } from '../uptime.ts';
import type { KnownWorker } from './known-worker.ts';
import type { WorkerTracker } from './worker-tracker.ts';

/** A worker that the master hears this long after someone failed to reach it is not simply dead. */
const PROOF_MS = 1000;
/** A client's complaint stands for about as long as the client avoids the worker. */
const COMPLAINT_MS = 30_000;
const MAX_COMPLAINTS = 4096;

/** Someone who cannot reach a worker. */
interface Fault {
  readonly worker: string;
  readonly since: number;
  /** The message is set once it has been reported. */
  message?: string;
}

interface Complaint extends Fault {
  readonly application: ApplicationState;
  lastAt: number;
}

/** Failures that only some parties see: a worker or a client cannot reach a worker that the master hears. */
export class Reachability {
  readonly #tracker: WorkerTracker;
  readonly #uptime: Uptime;
  readonly #log: Log;
  /** The key is the ids of the two workers. */
  #links = new Map<string, Fault>();
  /** The key is the application and the worker. */
  readonly #complaints = new LRUCache<string, Complaint>({ max: MAX_COMPLAINTS });

  constructor(tracker: WorkerTracker, uptime: Uptime, log: Log) {
    this.#tracker = tracker;
    this.#uptime = uptime;
    this.#log = log;
  }

  /** A client of the application says that these workers have failed it. */
  complained(application: ApplicationState, workers: readonly string[]): void {
    const now = this.#uptime.now();
    for (const worker of workers) {
      const known = this.#tracker.get(worker);
      // A worker that was away lately failed everyone.
      if (!known?.session || now - known.returnedAt < COMPLAINT_MS) continue;
      const key = `${application.record.key}/${worker}`;
      const complaint = this.#complaints.get(key);
      if (complaint) complaint.lastAt = now;
      else this.#complaints.set(key, { application, worker, since: now, lastAt: now });
    }
  }

  /** The workers that some client of the application cannot reach. */
  avoidedBy(application: ApplicationState): Set<string> {
    const own = [...this.#complaints.values()].filter((one) => one.application === application);
    return new Set(own.map(({ worker }) => worker));
  }

  problems(): Problem[] {
    return [...this.#links.values()].flatMap(({ worker, message }) =>
      message ? { severity: 'warning', message: `Worker ${message}`, worker, shuffle: '' } : [],
    );
  }

  tick(): void {
    this.#reviewLinks();
    const cutFromPeers = new Set([...this.#links.values()].map(({ worker }) => worker));
    for (const [key, complaint] of [...this.#complaints]) {
      const worker = this.#tracker.get(complaint.worker);
      // A writer also avoids a worker that its first copy cannot reach, which is that link's fault.
      const explained =
        !worker?.session || worker.returnedAt > complaint.since || cutFromPeers.has(worker.id);
      if (explained || this.#uptime.now() - complaint.lastAt > COMPLAINT_MS) this.#complaints.delete(key);
      else if (isUnreported(complaint, worker)) {
        complaint.message = `a client cannot reach worker ${worker.name}, though the master can`;
        const { id: application, key: applicationKey } = complaint.application.record;
        const subject = { worker: worker.id, address: worker.name, application, applicationKey };
        this.#log.warn(subject, complaint.message);
      }
    }
  }

  #reviewLinks(): void {
    const links = new Map<string, Fault>();
    for (const from of this.#tracker.all()) {
      for (const { store, incarnation } of from.session ? from.unreachable.values() : []) {
        const to = this.#tracker.ownerOf(store);
        if (!to?.serves(store) || to.endpoint(store).incarnation !== incarnation) continue;
        const key = `${from.id}/${to.id}`;
        const link = this.#links.get(key) ?? links.get(key) ?? { worker: to.id, since: this.#uptime.now() };
        links.set(key, link);
        if (!isUnreported(link, to)) continue;
        link.message = `${from.name} cannot reach worker ${to.name}, though the master reaches both`;
        this.#log.warn({ worker: from.id, address: from.name }, `worker ${link.message}`);
      }
    }
    for (const [key, { worker, message }] of this.#links)
      if (message && !links.has(key)) this.#log.info({ worker }, `no longer reported: worker ${message}`);
    this.#links = links;
  }
}

function isUnreported({ since, message }: Fault, worker: KnownWorker): boolean {
  return message === undefined && worker.heardAt > since + PROOF_MS;
}
