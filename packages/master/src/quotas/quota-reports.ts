import pLimit from 'p-limit';
import { pageOf } from '#common/protocol/listing';
import type { ListQuotasReply, ListRequest } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { ignore } from '#common/runtime/waiting';
import { UNLIMITED } from '#common/settings/security-keys';
import type { MeasureParts } from '../operating/ask-copies.ts';
import { measurePartitions } from '../operating/partition-sizes.ts';
import type { ApplicationState, ShuffleState } from '../state/entities.ts';
import type { Quotas } from './quotas.ts';

const SHUFFLES_AT_ONCE = 4;
/** Measures that take longer go on, and show in a later answer. */
const WAIT_MS = 1000;

interface QuotaReportParts extends MeasureParts {
  readonly quotas: Quotas;
  readonly clock: Clock;
}

/** Lists quotas with their use. Only workers know partitions' sizes, so they are asked where those are limited. */
export class QuotaReports {
  readonly #parts: QuotaReportParts;
  /** A shuffle is measured again when it no longer stores `storedBytes`. */
  readonly #largest = new WeakMap<ShuffleState, { bytes: number; storedBytes: number | undefined }>();
  readonly #pending = new Map<ShuffleState, Promise<void>>();
  readonly #inTurn = pLimit(SHUFFLES_AT_ONCE);

  constructor(parts: QuotaReportParts) {
    this.#parts = parts;
  }

  /** Gives everyone's, or one user's. */
  async list(request: ListRequest, only: string | undefined): Promise<ListQuotasReply> {
    const { quotas } = this.#parts;
    const wanted = request.application;
    const rows = quotas.list(only).filter(({ status }) => !wanted || status.applicationKey === wanted);
    const limited = rows.filter(({ status }) => status.quota!.limits!.partitionBytes !== UNLIMITED);
    await this.#refresh(new Set(limited.flatMap(({ applications }) => shufflesOf(applications))));
    for (const { status, applications } of limited)
      status.partitionBytes = shufflesOf(applications).reduce(
        (most, shuffle) => Math.max(most, this.#largest.get(shuffle)?.bytes ?? 0),
        0,
      );
    const all = rows.map(({ status }) => status);
    const [page, total] = pageOf('QuotaStatus', all, request);
    return { quotas: page, total };
  }

  async #refresh(shuffles: ReadonlySet<ShuffleState>): Promise<void> {
    const { quotas, clock } = this.#parts;
    const changed = [...shuffles].filter(
      (one) => this.#largest.get(one)?.storedBytes !== quotas.bytesOf(one),
    );
    for (const shuffle of changed.filter((one) => !this.#pending.has(one))) {
      const measuring = this.#inTurn(() => this.#measure(shuffle)).catch(ignore);
      this.#pending.set(
        shuffle,
        measuring.finally(() => this.#pending.delete(shuffle)),
      );
    }
    await new Promise<void>((resolve) => {
      const timer = clock.after(WAIT_MS, resolve);
      void Promise.all(changed.flatMap((shuffle) => this.#pending.get(shuffle) ?? [])).then(() => {
        timer.cancel();
        resolve();
      });
    });
  }

  async #measure(shuffle: ShuffleState): Promise<void> {
    if (shuffle.deleted) return;
    const storedBytes = this.#parts.quotas.bytesOf(shuffle);
    const { bytes, silentLocations } = await measurePartitions(this.#parts, shuffle);
    this.#largest.set(shuffle, {
      bytes: bytes.reduce((most, size) => Math.max(most, size), 0),
      storedBytes: silentLocations > 0 ? undefined : storedBytes,
    });
  }
}

function shufflesOf(applications: readonly ApplicationState[]): ShuffleState[] {
  return applications.flatMap(({ shuffles }) => [...shuffles]);
}
