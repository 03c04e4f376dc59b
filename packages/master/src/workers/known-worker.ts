import { formatAddress } from '#common/address';
import type {
  CopyKey,
  Departure,
  Endpoint,
  Heartbeat,
  Registration,
  StoreReport,
  Vitals,
} from '#common/protocol/messages';
import type { WorkerSession } from './worker-session.ts';

export const WORKER_STATES = [
  'active',
  'excluded',
  'stopping',
  'decommissioning',
  'unreachable',
  'lost',
] as const;

/** What the master knows of a worker beyond what it stores: its stream and its latest heartbeat. */
export class KnownWorker {
  readonly registration: Registration;
  /** This time is in the master's uptime. */
  heardAt: number;
  lost = false;
  /** It has sent a heartbeat since it registered. */
  hasReported = false;
  /** The catalog's stamp when it registered. */
  admittedAt = 0;
  /** It last came back from being away at this time of the master's uptime. */
  returnedAt = -Infinity;
  vitals: Vitals | null = null;
  departure: Departure;
  /** It is null for a worker without the tier. */
  tier: { readonly ready: boolean; readonly problem: string } | null = null;
  /** The threads of other workers that it cannot reach, by incarnation. */
  unreachable: ReadonlyMap<string, Endpoint> = new Map();
  #session: WorkerSession | undefined;
  readonly #reports = new Map<string, StoreReport>();
  readonly #failedAt = new Map<string, number>();
  #stranded = new Set<string>();

  constructor(registration: Registration, now: number, session?: WorkerSession) {
    this.registration = registration;
    this.heardAt = now;
    this.departure = session ? registration.departure : 'STAYING';
    this.#session = session;
    for (const report of registration.stores) this.#reports.set(report.id, report);
  }

  get id(): string {
    return this.registration.worker;
  }

  get name(): string {
    return formatAddress({ host: this.registration.host, port: this.registration.pushPort });
  }

  /** It is known from the store alone, and has yet to find this master. */
  get awaited(): boolean {
    return !this.#session && !this.lost;
  }

  /** Its stream, while that is open. */
  get session(): WorkerSession | undefined {
    return this.#session?.open ? this.#session : undefined;
  }

  /** It has been told to stop, and is handing its data over. */
  get departing(): boolean {
    return this.departure !== 'STAYING' && this.session !== undefined;
  }

  get stores(): StoreReport[] {
    return [...this.#reports.values()];
  }

  report(store: string): StoreReport {
    return this.#reports.get(store)!;
  }

  /** When the store failed, or its thread stopped answering. */
  failedAt(store: string): number | undefined {
    return this.#failedAt.get(store);
  }

  /** Whether commands and connections can get to the store. */
  serves(store: string): boolean {
    return this.session !== undefined && this.report(store).health !== 'unresponsive';
  }

  isStranded(key: CopyKey): boolean {
    return this.#stranded.size > 0 && this.#stranded.has(nameOf(key));
  }

  endpoint(store: string): Endpoint {
    const { worker, host, hostId, rack } = this.registration;
    const { incarnation, pushPort, fetchPort, maxSectionBytes } = this.report(store);
    return { store, worker, incarnation, host, pushPort, fetchPort, maxSectionBytes, hostId, rack };
  }

  heartbeat({ stores, stranded, vitals, unreachable, departure }: Heartbeat, now: number): void {
    this.departure = departure;
    this.unreachable = new Map(unreachable.map((peer) => [peer.incarnation, peer]));
    this.vitals = vitals;
    this.hasReported = true;
    for (const report of stores.filter(({ id }) => this.#reports.has(id))) {
      this.#reports.set(report.id, report);
      if (!['failed', 'unresponsive'].includes(report.health)) this.#failedAt.delete(report.id);
      else if (!this.#failedAt.has(report.id)) this.#failedAt.set(report.id, now);
    }
    this.#stranded = new Set(stranded.map(nameOf));
  }

  forgetStore(store: string): void {
    this.#reports.delete(store);
  }
}

function nameOf({ shuffle, range, epoch, store }: CopyKey): string {
  return `${shuffle}/${range}/${epoch}/${store}`;
}
