import { mkdir, readdir } from 'node:fs/promises';
import { ClassicLevel } from 'classic-level';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { every, systemClock } from '#common/runtime/clock';
import { coalesce, ignore, sleep } from '#common/runtime/waiting';
import type { KeyValueStore } from './key-value-store.ts';
import { isOutOfSpace, SpareSpace } from './spare-space.ts';

const REFILL_MS = 5000;
const RETRY_MS = 1000;
/** With no spare space left, a write waits this long for someone to make room. Calls wait with it. */
const FULL_DISK_MS = 600_000;

export interface LevelStore extends KeyValueStore {
  readonly spare: SpareSpace;
}

/** The store of a single master: LevelDB in `directory`. It goes on working when others have filled its disk. */
export async function openLevelStore(directory: string): Promise<LevelStore> {
  const spare = new SpareSpace(directory);
  const closed = new AbortController();
  const withRoom = async <T>(step: (tries: number) => Promise<T>, waitMs = 0): Promise<T> => {
    for (let tries = 0, deadline = systemClock.now() + waitMs; ; tries++) {
      try {
        return await step(tries);
      } catch (error) {
        if (!isOutOfSpace(error)) throw error;
        if (spare.giveUp(tries)) continue;
        if (systemClock.now() >= deadline) throw error;
        await sleep(systemClock, RETRY_MS, closed.signal);
      }
    }
  };
  const level = await withRoom(() => open(directory)).catch((error: unknown) => {
    const cause = error instanceof Error && error.cause ? error.cause : error;
    const reason = hasCode(cause, 'LEVEL_LOCKED') ? 'another master is using it' : messageOf(cause);
    throw new ShoalError('INVALID_CONFIG', `cannot use rss.master.storage.dir ${directory}: ${reason}`);
  });
  // Whatever stops a refill stops the next write too, which reports it.
  const refill = coalesce(() => (closed.signal.aborted ? Promise.resolve() : spare.refill().catch(ignore)));
  await refill();
  const refills = every(systemClock, REFILL_MS, () => void refill());
  return {
    spare,
    entries: () => level.iterator(),
    write: (changes) =>
      withRoom(async (tries) => {
        // After a failed write LevelDB refuses the next, or logs it where a restart would not find it.
        if (tries > 0) await level.close().then(() => level.open());
        await level.batch(
          changes.map(({ key, value }) => (value ? { type: 'put', key, value } : { type: 'del', key })),
          { sync: true },
        );
      }, FULL_DISK_MS),
    shortage: () => (spare.short ? `the disk of rss.master.storage.dir ${directory} is full` : undefined),
    async close() {
      closed.abort(new ShoalError('CLOSED', 'the master is stopping'));
      refills.cancel();
      await refill();
      await level.close();
    },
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
