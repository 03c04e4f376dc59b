import { groupBy, sum } from '#common/collections';
import { checkInteger, checkName, MAX_USER_BYTES } from '#common/protocol/limits';
import type { Limits, QuotaStatus, SetQuotaRequest, ShuffleShape } from '#common/protocol/messages';
import { required } from '#common/protocol/messages';
import { describeBytes, quotaExceeded } from '#common/quota';
import type { LiveSettings } from '#common/settings/live';
import { UNLIMITED } from '#common/settings/security-keys';
import type { Catalog } from '../state/catalog.ts';
import { isWritten, type ApplicationState, type ShuffleState } from '../state/entities.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';

/** Attempts that do not count still take up disks, so with them a holder may have this many times its quota. */
const MAX_OCCUPIED = 4;

type Measure = 'bytes' | 'shuffles' | 'slots';

/** A user or an application, with the limits in force. */
export interface Holder {
  readonly name: string;
  readonly limits: Record<keyof Limits, number>;
  readonly applications: Iterable<ApplicationState>;
}

interface QuotaRow {
  readonly status: QuotaStatus;
  /** These are the live applications that it holds for. */
  readonly applications: readonly ApplicationState[];
}

/** What users and applications may use, and what they do use. Use is only added up where it is limited. */
export class Quotas {
  readonly #catalog: Catalog;
  readonly #tracker: WorkerTracker;
  readonly #live: LiveSettings;

  constructor(catalog: Catalog, tracker: WorkerTracker, live: LiveSettings) {
    this.#catalog = catalog;
    this.#tracker = tracker;
    this.#live = live;
  }

  /** The application itself, and its user. */
  holders({ record }: ApplicationState): [Holder, Holder] {
    return [this.#holder(record.user, record.id), this.#holder(record.user)];
  }

  partitionCap(application: ApplicationState): number {
    return this.holders(application)[0].limits.partitionBytes;
  }

  used({ applications }: Pick<Holder, 'applications'>, measure: Measure): number {
    if (measure === 'shuffles') return sum(applications, ({ shuffles }) => shuffles.size);
    const of = measure === 'slots' ? slotsOf : (shuffle: ShuffleState): number => this.bytesOf(shuffle);
    return sum(applications, ({ shuffles }) => sum(shuffles, of));
  }

  /** How many more bytes it may store. It is below 0 when it has passed its quota. */
  room(holder: Holder): number {
    const { applications, limits } = holder;
    const occupied = sum(applications, ({ shuffles }) =>
      sum(shuffles, (one) => this.bytesOf(one, 'occupiedBytes')),
    );
    return Math.min(limits.bytes - this.used(holder, 'bytes'), limits.bytes * MAX_OCCUPIED - occupied);
  }

  checkNewShuffle(
    application: ApplicationState,
    { partitions, copies }: Pick<ShuffleShape, 'partitions' | 'copies'>,
  ): void {
    const wanted = { shuffles: 1, slots: partitions * copies, bytes: 1 };
    for (const holder of this.holders(application)) {
      for (const measure of ['shuffles', 'slots', 'bytes'] as const) {
        const limit = holder.limits[measure];
        const used = limit === UNLIMITED ? 0 : this.used(holder, measure);
        if (used + wanted[measure] <= limit) continue;
        if (measure === 'bytes')
          throw quotaExceeded(holder.name, 'stored bytes', describeBytes(limit), describeBytes(used));
        throw quotaExceeded(holder.name, measure, limit, used, wanted[measure]);
      }
    }
  }

  set({ quota: field, reset }: SetQuotaRequest): void {
    const { user, application, limits } = required(field, 'quota');
    if (user) checkName("a user's name", user, MAX_USER_BYTES);
    if (application !== undefined) checkName("an application's id or name", application);
    const given = Object.entries(limits ?? {}).filter(
      (entry): entry is [string, number] => typeof entry[1] === 'number',
    );
    for (const [name, value] of given) checkInteger(`the quota of ${name}`, value, 0, UNLIMITED);
    const kept = reset ? {} : this.#catalog.quotas.get(user, application)?.limits;
    this.#catalog.quotas.set({ user, application, limits: { ...kept, ...Object.fromEntries(given) } });
  }

  /** Lists each user, application and name that is live or has limits of its own: everyone's, or one user's. */
  list(only: string | undefined): QuotaRow[] {
    const { applications, quotas } = this.#catalog;
    const live = [...applications.values()].map(({ record }) => ({
      user: record.user,
      application: record.id,
    }));
    const named = [...live, ...quotas.all()].filter(({ user }) => only === undefined || user === only);
    const scopes = new Map<string, { user: string; application?: string | undefined }>();
    for (const { user, application } of only === undefined
      ? named
      : [{ user: only, application: undefined }, ...named]) {
      scopes.set(`${user}\0`, { user });
      if (application !== undefined) scopes.set(`${user}\0${application}`, { user, application });
    }
    const byName = groupBy(applications.values(), ({ record }) => `${record.user}\0${record.name}`);
    return [...scopes]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([scope, { user, application }]) => this.#row(user, application, byName.get(scope) ?? []));
  }

  #row(user: string, application: string | undefined, namesakes: readonly ApplicationState[]): QuotaRow {
    const holder = this.#holder(user, application);
    const own = application === undefined ? undefined : this.#catalog.applicationsOf(user).get(application);
    const applications = application === undefined || own ? [...holder.applications] : namesakes;
    const groups = application === undefined ? [applications] : applications.map((one) => [one]);
    const most = (measure: Measure): number =>
      Math.max(0, ...groups.map((group) => this.used({ applications: group }, measure)));
    const status = {
      quota: { user, application, limits: holder.limits },
      bytes: most('bytes'),
      shuffles: most('shuffles'),
      slots: most('slots'),
      ownLimits: this.#catalog.quotas.get(user, application)?.limits ?? null,
      applicationKey: own?.record.key ?? '',
      applicationName: own?.record.name ?? '',
      applications: applications.length,
    };
    return { status, applications };
  }

  /** Each limit of an application is that on its id, or else that on its name, which namesakes do not share. */
  #holder(user: string, id?: string): Holder {
    const { quotas } = this.#catalog;
    const ofUser = this.#catalog.applicationsOf(user);
    const application = id === undefined ? undefined : ofUser.get(id);
    const own = quotas.get(user, id)?.limits;
    const named = application && quotas.get(user, application.record.name)?.limits;
    const scope = id === undefined ? 'user' : 'application';
    const limit = (measure: Measure): number =>
      own?.[measure] ?? named?.[measure] ?? this.#live.get(`quota.${scope}.${measure}`);
    const partitionBytes =
      own?.partitionBytes ??
      named?.partitionBytes ??
      quotas.get(user)?.limits?.partitionBytes ??
      this.#live.get('quota.partition.bytes');
    const limits = {
      bytes: limit('bytes'),
      shuffles: limit('shuffles'),
      slots: limit('slots'),
      partitionBytes,
    };
    if (id === undefined) {
      const applications = { [Symbol.iterator]: () => ofUser.values() };
      return {
        name: user ? `user ${JSON.stringify(user)}` : "the open cluster's one user",
        limits,
        applications,
      };
    }
    const alias = named && named !== own ? ` (named ${JSON.stringify(application.record.name)})` : '';
    return {
      name: `application ${JSON.stringify(id)}${alias}`,
      limits,
      applications: application ? [application] : [],
    };
  }

  /** What a lost worker held no longer counts, since it is being replaced. Nor does a copy beside an object. */
  bytesOf(
    { usage, objectBytes, cachedBytes }: ShuffleState,
    kind: 'bytes' | 'occupiedBytes' = 'bytes',
  ): number {
    const onWorkers = sum(usage, ([store, held]) => (this.#tracker.ownerOf(store) ? held[kind] : 0));
    return objectBytes + Math.max(0, onWorkers - cachedBytes);
  }
}

function slotsOf(shuffle: ShuffleState): number {
  return isWritten(shuffle) ? 0 : shuffle.shape.partitions * shuffle.shape.copies;
}
