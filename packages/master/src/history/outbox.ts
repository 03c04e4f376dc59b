import { MIB } from '#common/protocol/limits';
import type { Change } from '../store/key-value-store.ts';
import type { Archive } from './archive.ts';

const MAX_BYTES = 64 * MIB;
const MAX_CHANGES = 500_000;
/** In a group the state shares etcd's log with the history, so a write is kept small. */
const WRITE_BYTES = MIB / 4;
const WRITE_CHANGES = 500;

/** The changes that have yet to reach the archive. A later one for a key replaces the earlier. */
export class Outbox {
  /** How many changes found no room, since this was last reset. */
  dropped = 0;
  readonly #archive: Archive | undefined;
  readonly #changes = new Map<string, Change>();
  #bytes = 0;

  constructor(archive: Archive | undefined) {
    this.#archive = archive;
  }

  get empty(): boolean {
    return this.#changes.size === 0;
  }

  /** With no value it deletes. */
  put(key: string, value?: Uint8Array): void {
    if (!this.#archive) return;
    this.#remove(key);
    const sizeBytes = value?.length ?? 0;
    if (this.#bytes + sizeBytes > MAX_BYTES || this.#changes.size >= MAX_CHANGES) return void this.dropped++;
    this.#changes.set(key, { key, value });
    this.#bytes += sizeBytes;
  }

  /** Gives what the archive will have. */
  async get(key: string): Promise<Uint8Array | undefined> {
    const change = this.#changes.get(key);
    return change ? change.value : this.#archive?.get(key);
  }

  /** Writes the oldest changes, once `ready` has resolved. After a failure they are still here. */
  async writeSome(ready: () => Promise<void>): Promise<void> {
    const shortage = this.#archive!.shortage?.();
    if (shortage) throw new Error(shortage);
    const changes: Change[] = [];
    let bytes = 0;
    for (const change of this.#changes.values()) {
      bytes += change.value?.length ?? 0;
      if (changes.push(change) === WRITE_CHANGES || bytes >= WRITE_BYTES) break;
    }
    await ready();
    await this.#archive!.write(changes);
    for (const change of changes) if (this.#changes.get(change.key) === change) this.#remove(change.key);
  }

  #remove(key: string): void {
    this.#bytes -= this.#changes.get(key)?.value?.length ?? 0;
    this.#changes.delete(key);
  }
}
