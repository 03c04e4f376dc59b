import { mkdir, readdir } from 'node:fs/promises';
import { ClassicLevel } from 'classic-level';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import type { KeyValueStore } from './key-value-store.ts';

/** The store of a single master: LevelDB in `directory`. */
export async function openLevelStore(directory: string): Promise<KeyValueStore> {
  const level = await open(directory).catch((error: unknown) => {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    const reason = hasCode(cause, 'LEVEL_LOCKED') ? 'another master is using it' : messageOf(cause);
    throw new ShoalError('INVALID_CONFIG', `cannot use rss.master.storage.dir ${directory}: ${reason}`);
  });
  return {
    entries: () => level.iterator(),
    write: (changes) =>
      level.batch(
        changes.map(({ key, value }) => (value ? { type: 'put', key, value } : { type: 'del', key })),
        { sync: true },
      ),
    close: () => level.close(),
  };
}

async function open(directory: string): Promise<ClassicLevel<string, Uint8Array>> {
  await mkdir(directory, { recursive: true, mode: 0o700 });
  // LevelDB deletes any file that is named like one of its own, so it gets no directory that is in other use.
  const names = await readdir(directory);
  const ours = names.some((name) => ['CURRENT', 'LOCK'].includes(name));
  const clash = names.find((name) => /^(\d+\.(log|ldb|sst|dbtmp)|MANIFEST-\d+)$/.test(name));
  if (!ours && clash) throw new Error(`it holds ${clash}, but is not a master's store`);
  const level = new ClassicLevel<string, Uint8Array>(directory, { valueEncoding: 'view' });
  await level.open();
  return level;
}
