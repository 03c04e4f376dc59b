import { createHash } from 'node:crypto';
import { encode, type Quota } from '#common/protocol/messages';
import type { Change } from '../store/key-value-store.ts';
import { keys } from './keys.ts';

function nameOf(user: string, application: string | undefined): string {
  return JSON.stringify([user, application]);
}

/** The limits that admins have set at run time. */
export class QuotaOverrides {
  readonly #quotas = new Map<string, Quota>();
  readonly #emit: (change: Change) => void;

  constructor(emit: (change: Change) => void) {
    this.#emit = emit;
  }

  all(): Iterable<Quota> {
    return this.#quotas.values();
  }

  get(user: string, application?: string): Quota | undefined {
    return this.#quotas.size === 0 ? undefined : this.#quotas.get(nameOf(user, application));
  }

  restore(quota: Quota): void {
    this.#quotas.set(nameOf(quota.user, quota.application), quota);
  }

  /** One with no limits is forgotten. */
  set(quota: Quota): void {
    const name = nameOf(quota.user, quota.application);
    const key = keys.quota(createHash('sha256').update(name).digest('hex'));
    if (Object.values(quota.limits ?? {}).some((limit) => typeof limit === 'number')) {
      this.#quotas.set(name, quota);
      this.#emit({ key, value: encode('Quota', quota) });
    } else if (this.#quotas.delete(name)) this.#emit({ key });
  }
}
