import type { Logger } from 'pino';
import { parseId } from '#common/protocol/ids';
import { checkName } from '#common/protocol/limits';
import type { ApplicationLease, JoinApplicationRequest } from '#common/protocol/messages';
import type { ListShufflesReply, ListShufflesRequest } from '#common/protocol/messages';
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
  readonly uptime: Uptime;
  readonly log: Logger;
  readonly defaultTtlMs: number;
}

/** Applications and their leases. Renewals stay in memory, so each lease starts afresh with the master. */
export class Applications {
  readonly #parts: ApplicationParts;
  readonly #renewedAt = new WeakMap<ApplicationState, number>();

  constructor(parts: ApplicationParts) {
    this.#parts = parts;
  }

  join({ id, name, ttlMs }: JoinApplicationRequest): ApplicationLease {
    checkName("an application's id", id);
    checkName("an application's name", name);
    return this.renew(this.#parts.catalog.joinApplication(id, name, ttlMs));
  }

  renew(application: ApplicationState): ApplicationLease {
    this.#renewedAt.set(application, this.#parts.uptime.now());
    return { application: application.record.key, renewEveryMs: this.#renewEveryMs(application) };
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

  delete(application: ApplicationState): void {
    for (const shuffle of application.shuffles) this.#parts.shuffles.delete(shuffle);
    this.#parts.catalog.deleteApplication(application);
  }

  /** One synchronous step, so that no application can arrive or renew between the check and the deletion. */
  expire(): void {
    const { catalog, uptime, log } = this.#parts;
    for (const application of catalog.applications.values()) {
      // An attachment may have lived for up to one period after its last renewal.
      const lifeMs = this.#ttlMs(application) + this.#renewEveryMs(application);
      if (uptime.now() - (this.#renewedAt.get(application) ?? 0) <= lifeMs) continue;
      const { id, name } = application.record;
      log.info({ application: { id, name }, shuffles: application.shuffles.size }, 'application expired');
      this.delete(application);
    }
  }

  #ttlMs({ record }: ApplicationState): number {
    return record.ttlMs || this.#parts.defaultTtlMs;
  }

  #renewEveryMs(application: ApplicationState): number {
    return Math.min(Math.max(Math.floor(this.#ttlMs(application) / 4), MIN_RENEW_MS), MAX_RENEW_MS);
  }
}
