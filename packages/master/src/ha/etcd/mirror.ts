import type { IKeyValue, IWatchResponse } from 'etcd3';
import { systemClock } from '#common/runtime/clock';
import { abortable, deferred, ignore, sleep } from '#common/runtime/waiting';
import { type Etcd, under } from './etcd.ts';

const KEYS_PER_PAGE = 10_000;
/** Each page has the same limit as any message, and staged writes have values of about a megabyte. */
const FEWEST_PER_PAGE = 32;
const PAGE_MS = 10_000;
const RETRY_MS = 200;

/** A copy of the keys under a prefix, as they were at one revision, which a watch keeps moving forward. */
export class Mirror {
  readonly #etcd: Etcd;
  readonly #prefix: string;
  readonly #changed: () => void;
  readonly #stopped = new AbortController();
  #entries: Map<string, Buffer> | undefined;

  constructor(etcd: Etcd, prefix: string, changed: () => void) {
    this.#etcd = etcd;
    this.#prefix = prefix;
    this.#changed = changed;
    this.#follow().catch(ignore);
  }

  /** The keys have no prefix. The map is undefined until the first load, and once the mirror is stopped. */
  get entries(): Map<string, Buffer> | undefined {
    return this.#entries;
  }

  stop(): void {
    this.#stopped.abort();
    this.#entries = undefined;
  }

  /** A broken watch is followed by a new load, which needs no history that etcd may have compacted. */
  async #follow(): Promise<never> {
    const { signal } = this.#stopped;
    for (let limit = KEYS_PER_PAGE; ; await sleep(systemClock, RETRY_MS, signal)) {
      try {
        const { entries, revision } = await abortable(this.#load(limit), signal);
        this.#entries = entries;
        this.#changed();
        await this.#watch(entries, revision);
      } catch (error) {
        // The lease reports an etcd that stays away.
        if (String(error).includes('RESOURCE_EXHAUSTED')) limit = Math.max(FEWEST_PER_PAGE, limit >> 2);
      }
    }
  }

  async #load(limit: number): Promise<{ entries: Map<string, Buffer>; revision: string }> {
    const entries = new Map<string, Buffer>();
    const request = { ...under(this.#prefix), limit, revision: '0' };
    for (;;) {
      const page = await this.#etcd.once((client, options) => client.kv.range(request, options), PAGE_MS);
      for (const pair of page.kvs) entries.set(this.#nameOf(pair), pair.value);
      if (request.revision === '0') request.revision = page.header.revision;
      if (!page.more) return { entries, revision: request.revision };
      request.key = Buffer.concat([page.kvs.at(-1)!.key, Buffer.of(0)]);
    }
  }

  /** etcd sends the events of one revision in one message, so the entries never show half a transaction. */
  async #watch(entries: Map<string, Buffer>, revision: string): Promise<void> {
    const { client, left } = this.#etcd.current;
    const stream = await client.watchClient.watch();
    const ended = deferred();
    let open = true;
    stream.on('error', ended.reject).on('end', ended.resolve);
    stream.on('data', ({ canceled, events }: IWatchResponse) => {
      if (!open) return;
      if (canceled) ended.resolve();
      for (const { type, kv } of events) {
        if (String(type).toUpperCase() === 'DELETE') entries.delete(this.#nameOf(kv));
        else entries.set(this.#nameOf(kv), kv.value);
      }
      this.#changed();
    });
    stream.write({
      create_request: { ...under(this.#prefix), start_revision: String(BigInt(revision) + 1n) },
    });
    try {
      await abortable(abortable(ended.promise, left), this.#stopped.signal);
    } finally {
      open = false;
      // Unless it has ended, the library takes a cancellation for a fault, and reconnects everything.
      stream.end();
      stream.cancel();
    }
  }

  #nameOf({ key }: IKeyValue): string {
    return key.toString('utf8', this.#prefix.length);
  }
}
