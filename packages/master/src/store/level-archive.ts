import { mkdir } from 'node:fs/promises';
import { ClassicLevel } from 'classic-level';
import { ShoalError } from '#common/errors';
import { ignore } from '#common/runtime/waiting';
import type { Archive } from '../history/archive.ts';
import type { Change, KeyValueStore } from './key-value-store.ts';

type Level = ClassicLevel<string, Uint8Array>;

/** A single master's history: a LevelDB of its own. It opens at its first use, so its faults cannot stop the master. */
export class LevelArchive implements Archive {
  readonly #directory: string;
  readonly #state: Pick<KeyValueStore, 'shortage'>;
  #level: Promise<Level> | undefined;
  #closed = false;

  constructor(directory: string, state: Pick<KeyValueStore, 'shortage'>) {
    this.#directory = directory;
    this.#state = state;
  }

  async get(key: string): Promise<Uint8Array | undefined> {
    return (await this.#open()).get(key);
  }

  async page(folder: string, after: string, limit: number): Promise<[string, Uint8Array][]> {
    return (await this.#open()).iterator({ gt: after, lt: `${folder}\x7f`, limit }).all();
  }

  async write(changes: readonly Change[]): Promise<void> {
    const level = await this.#open();
    try {
      await level.batch(
        changes.map(({ key, value }) => (value ? { type: 'put', key, value } : { type: 'del', key })),
      );
    } catch (error) {
      // After a failed write LevelDB refuses the next, or logs it where a restart would not find it.
      await level.close().catch(ignore);
      this.#level = undefined;
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.#level?.then((level) => level.close()).catch(ignore);
  }

  /** What room a full disk has left is for the master's state. */
  shortage(): string | undefined {
    return this.#state.shortage?.();
  }

  async #open(): Promise<Level> {
    if (this.#closed) throw new ShoalError('UNAVAILABLE', 'the master is stopping');
    this.#level ??= open(this.#directory).catch((error: unknown) => {
      this.#level = undefined;
      throw error instanceof Error && error.cause instanceof Error ? error.cause : error;
    });
    return this.#level;
  }
}

async function open(directory: string): Promise<Level> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  const level: Level = new ClassicLevel(directory, { valueEncoding: 'view' });
  await level.open();
  return level;
}
