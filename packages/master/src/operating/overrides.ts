import { ShoalError } from '#common/errors';
import type { Override, SettingStatus } from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import { DECLARATIONS, DYNAMIC_KEYS, type DynamicKey, isDynamic } from '#common/settings/keys';
import type { LiveSettings } from '#common/settings/live';
import { knownKey, hintFor } from '#common/settings/recognize';
import { duration } from '#common/settings/value-types';
import type { Log } from '../events.ts';
import type { Allowances } from '../quotas/allowances.ts';
import type { Catalog } from '../state/catalog.ts';
import type { WorkerTracker } from '../workers/worker-tracker.ts';

const LEAST_HEARTBEATS = 4;
const WATERMARK = 'disk.space.safe.watermark.size';

interface OverrideParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly allowances: Allowances;
  readonly live: LiveSettings;
  readonly log: Log;
  readonly heartbeatMs: number;
}

/** Changes dynamic settings for the whole cluster. They are stored, and a worker that is away gets them when it is back. */
export class Overrides {
  readonly #parts: OverrideParts;

  constructor(parts: OverrideParts) {
    this.#parts = parts;
  }

  set(request: Override): SettingStatus {
    const { catalog, tracker, allowances, live, log } = this.#parts;
    const key = dynamicKey(request.key);
    const value = request.value === undefined ? undefined : this.#checked(key, request.value.trim());
    const others = catalog.state.overrides.filter((one) => one.key !== key);
    const overrides = value === undefined ? others : [...others, { key, value }];
    catalog.setOverrides(overrides);
    live.override(overrides);
    for (const { session } of tracker.all()) session?.tell({ configure: { overrides } });
    if (key.startsWith('quota.')) allowances.publish([...catalog.applications.values()]);
    log.info(
      {},
      value === undefined ? `rss.${key} is each daemon's own again` : `rss.${key} is now ${value}`,
    );
    return live.status(key);
  }

  #checked(key: DynamicKey, text: string): string {
    // Workers keep the pace of heartbeats that they were welcomed with.
    const least = duration({ min: LEAST_HEARTBEATS * this.#parts.heartbeatMs });
    const { type } = key === 'worker.timeout' ? { type: least } : DECLARATIONS[key];
    const value = type.parse(text);
    if (key === WATERMARK && typeof value === 'number') this.#checkWatermark(text, value);
    if (value !== undefined) return DECLARATIONS[key].type.format(value);
    const expected = `expected ${type.expected}, such as ${type.example}`;
    throw new ShoalError('INVALID_ARGUMENT', `rss.${key} cannot be ${JSON.stringify(text)}: ${expected}`);
  }

  /** One that no disk can meet would stop every write at once. A disk whose size is unknown may meet any. */
  #checkWatermark(text: string, bytes: number): void {
    const workers = this.#parts.tracker.all().filter(({ lost }) => !lost);
    const sizes = workers
      .flatMap(({ stores }) => stores.filter(({ health }) => health !== 'failed'))
      .map(({ totalBytes }) => totalBytes || Infinity);
    if (sizes.length === 0 || sizes.some((size) => size > bytes)) return;
    const largest = describeBytes(sizes.reduce((a, b) => Math.max(a, b)));
    const unit = /\d$/.test(text) ? ', since a bare number is GiB' : '';
    throw new ShoalError(
      'INVALID_ARGUMENT',
      `rss.${WATERMARK} cannot be ${JSON.stringify(text)}: that is ${describeBytes(bytes)}${unit}, and the largest ` +
        `disk holds ${largest}, so no worker would take data`,
    );
  }
}

function dynamicKey(name: string): DynamicKey {
  const key = knownKey(name.trim());
  if (!key)
    throw new ShoalError('NOT_FOUND', `there is no setting ${JSON.stringify(name)}; ${hintFor(name)}`);
  if (isDynamic(key)) return key;
  const advice = `change it in the settings and restart. These are dynamic: rss.${DYNAMIC_KEYS.join(', rss.')}`;
  throw new ShoalError('INVALID_ARGUMENT', `rss.${key} is read only at the start: ${advice}`);
}
