import type { Change } from '../store/key-value-store.ts';

/** Where the history is kept, apart from the master's state. */
export interface Archive {
  get(key: string): Promise<Uint8Array | undefined>;
  /** Gives a folder's entries that come after a key, in key order. */
  page(folder: string, after: string, limit: number): Promise<[string, Uint8Array][]>;
  /** The changes happen in their order. After a failure, some may have happened. */
  write(changes: readonly Change[]): Promise<void>;
  /** Why nothing should be written now. */
  shortage?(): string | undefined;
}

export const FOLDERS = {
  /** These are the `JobRecord`s of running jobs, and of finished ones. */
  running: 'running/',
  records: 'record/',
  /** A `JobEntry` is small, so a master loads them all. */
  entries: 'entry/',
  events: 'event/',
  acts: 'act/',
};

/** The master answers calls between pages, so each is small. */
export async function* scan(
  archive: Archive,
  folder: string,
  perPage = 500,
): AsyncGenerator<[string, Uint8Array]> {
  for (let after = folder; ;) {
    const page = await archive.page(folder, after, perPage);
    if (page.length === 0) return;
    yield* page;
    after = page.at(-1)![0];
  }
}
