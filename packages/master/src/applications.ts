import { ShoalError } from '#common/errors';
import { countFallbacks, describeFallbacks, FALLBACK_CAUSES } from '#common/protocol/fallbacks';
import { parseId } from '#common/protocol/ids';
import { checkName, MAX_USER_APPLICATIONS } from '#common/protocol/limits';
import type { ApplicationLease, ApplicationStatus, JoinApplicationRequest } from '#common/protocol/messages';
import type { Fallbacks, ListShufflesReply, ListShufflesRequest } from '#common/protocol/messages';
import { checkOrigin } from '#common/protocol/origins';
import type { Log } from './events.ts';
import type { Ending } from './history/job-log.ts';
import type { Recorder } from './history/recorder.ts';
import type { MasterMetrics } from './metrics.ts';
import type { Allowances } from './quotas/allowances.ts';
import type { Quotas } from './quotas/quotas.ts';
import type { Access } from './security/access.ts';
import type { Shuffles } from './shuffles/shuffles.ts';
import type { Catalog } from './state/catalog.ts';
import type { ApplicationState } from './state/entities.ts';
import type { Uptime } from './uptime.ts';

const SHUFFLES_PER_PAGE = 2000;
const MIN_RENEW_MS = 20;
const MAX_RENEW_MS = 10_000;

interface ApplicationParts {
  readonly catalog: Catalog;
  readonly shuffles: Shuffles;
  readonly access: Access;
  readonly quotas: Quotas;
  readonly allowances: Allowances;
  readonly recorder: Recorder;
  readonly metrics: MasterMetrics;
  readonly uptime: Uptime;
  readonly log: Log;
  readonly defaultTtlMs: number;
}

/** Applications and their leases. Renewals stay in memory, so each lease starts afresh with the master. */
export class Applications {
  readonly #parts: ApplicationParts;
  readonly #renewedAt = new WeakMap<ApplicationState, number>();

  constructor(parts: ApplicationParts) {
    this.#parts = parts;
  }

  join(user: string, { id, name, ttlMs, origin }: JoinApplicationRequest): ApplicationLease {
    checkName("an application's id", id);
    checkName("an application's name", name);
    checkOrigin(origin);
    const { catalog, access } = this.#parts;
    const others = catalog.applicationsOf(user);
    if (others.size >= MAX_USER_APPLICATIONS && !others.has(id))
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `one user may have ${MAX_USER_APPLICATIONS} applications at a time`,
      );
    const joining = { user, id, name, ttlMs, origin };
    const application = catalog.joinApplication(joining, access.newCredential.bind(access));
    this.#parts.recorder.applicationChanged(application);
    return this.renew(application);
  }

  renew(application: ApplicationState): ApplicationLease {
    this.#renewedAt.set(application, this.#parts.uptime.now());
    this.#parts.recorder.applicationSeen(application);
    return this.lease(application);
  }

  lease(application: ApplicationState): ApplicationLease {
    const credentials = this.#parts.access.credentials(application);
    return {
      application: application.record.key,
      renewEveryMs: this.#renewEveryMs(application),
      console: '',
      ...credentials,
    };
  }

  /** Counts what is new in a client's running totals. A lower total is that of a call that was overtaken. */
  noteFallbacks(application: ApplicationState, reported: Fallbacks | null): void {
    if (!reported) return;
    const { catalog, metrics, log } = this.#parts;
    const { key, id, name, user, origin, fallbacks: known } = application.record;
    const [totals, added] = [{ ...reported }, { ...reported }];
    for (const { field, label } of FALLBACK_CAUSES) {
      const before = known?.[field] ?? 0;
      totals[field] = Math.max(before, reported[field]);
      added[field] = totals[field] - before;
      metrics.fallbacks.inc({ cause: label }, added[field]);
    }
    if (countFallbacks(added) === 0) return;
    catalog.setFallbacks(application, totals);
    this.#parts.recorder.applicationChanged(application);
    // The event outlives the application, so it has the id by which people know the job.
    const job = origin?.id ? ` (${origin.id})` : '';
    log.warn(
      { application: id, applicationKey: key, name, user, origin, fallbacks: added },
      `shuffles fell back to the engine's own: ${describeFallbacks(added)}${job}`,
    );
  }

  /** One user's, or else everyone's. */
  visibleTo(only: string | undefined): ApplicationState[] {
    const { catalog } = this.#parts;
    return [...(only === undefined ? catalog.applications : catalog.applicationsOf(only)).values()];
  }

  status(application: ApplicationState): ApplicationStatus {
    const { quotas } = this.#parts;
    const { id, name, user, key, origin, fallbacks } = application.record;
    const [own] = quotas.holders(application);
    const [storedBytes, slots] = [quotas.used(own, 'bytes'), quotas.used(own, 'slots')];
    return {
      id,
      name,
      user,
      key,
      shuffles: application.shuffles.size,
      storedBytes,
      slots,
      limits: own.limits,
      origin,
      fallbacks,
      fallbackCount: countFallbacks(fallbacks),
    };
  }

  list({ application, after }: ListShufflesRequest): ListShufflesReply {
    const counter = (id: string): number => parseId(id)?.counter ?? 0;
    const shapes = [...this.#parts.catalog.application(application).shuffles]
      .map(({ shape }) => ({ shape, order: counter(shape.id) }))
      .filter(({ order }) => order > counter(after))
      .sort((a, b) => a.order - b.order)
      .map(({ shape }) => shape);
    return { shuffles: shapes.slice(0, SHUFFLES_PER_PAGE), more: shapes.length > SHUFFLES_PER_PAGE };
  }

  delete(application: ApplicationState, ending: Ending): void {
    this.#parts.recorder.applicationEnded(application, ending);
    for (const shuffle of application.shuffles) this.#parts.shuffles.delete(shuffle);
    this.#parts.catalog.deleteApplication(application);
    this.#parts.allowances.freed(application);
  }

  /** One synchronous step, so that no application can arrive or renew between the check and the deletion. */
  expire(): void {
    const { catalog, uptime, log } = this.#parts;
    for (const application of catalog.applications.values()) {
      // An attachment may have lived for up to one period after its last renewal.
      const lifeMs = this.#ttlMs(application) + this.#renewEveryMs(application);
      if (uptime.now() - (this.#renewedAt.get(application) ?? 0) <= lifeMs) continue;
      const { key, id, name, origin } = application.record;
      log.info(
        { application: id, applicationKey: key, name, origin, shuffles: application.shuffles.size },
        'application expired',
      );
      this.delete(application, 'expired');
    }
  }

  #ttlMs({ record }: ApplicationState): number {
    return record.ttlMs || this.#parts.defaultTtlMs;
  }

  #renewEveryMs(application: ApplicationState): number {
    return Math.min(Math.max(Math.floor(this.#ttlMs(application) / 4), MIN_RENEW_MS), MAX_RENEW_MS);
  }
}
