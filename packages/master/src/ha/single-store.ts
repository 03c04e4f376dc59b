import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, ShoalError } from '#common/errors';
import { decode } from '#common/protocol/messages';
import { systemClock } from '#common/runtime/clock';
import { sleep } from '#common/runtime/waiting';
import { keys } from '../state/keys.ts';
import type { Change, KeyValueStore } from '../store/key-value-store.ts';
import { openLevelStore } from '../store/level-store.ts';

/** Masters that share a host may share the folder too, and each holds it for a moment. */
const OPEN_TRIES = 15;
const RETRY_MS = 200;

/** The state that a single master left, on its way into a new group. */
export class SingleStore {
  readonly changes: readonly Change[];
  readonly #directory: string;

  private constructor(directory: string, changes: readonly Change[]) {
    this.#directory = directory;
    this.changes = changes;
  }

  /** Gives none unless there is an application to carry over. */
  static async find(directory: string): Promise<SingleStore | undefined> {
    if (!existsSync(join(directory, 'CURRENT'))) return undefined;
    const changes: Change[] = [];
    await withStore(directory, async (store) => {
      for await (const [key, value] of store.entries()) changes.push({ key, value });
    });
    return changes.some(({ key }) => key.startsWith(keys.application('')))
      ? new SingleStore(directory, changes)
      : undefined;
  }

  /** Empties it once the group has its state, since a single master that ran on it again would reissue ids. */
  async retire(groupState: Uint8Array): Promise<void> {
    const idOf = (record: Uint8Array): string => decode('StateRecord', record).id;
    if (idOf(groupState) !== idOf(this.changes[0]!.value!)) {
      throw new ShoalError(
        'INVALID_CONFIG',
        `rss.master.storage.dir ${this.#directory} holds a single master's applications, but the group has begun ` +
          'without them. Remove that folder to give them up, or stop the group, empty every rss.ha.storage.dir, and ' +
          'start this master first',
      );
    }
    await withStore(this.#directory, (store) => store.write(this.changes.map(({ key }) => ({ key }))));
  }
}

async function withStore(directory: string, use: (store: KeyValueStore) => Promise<void>): Promise<void> {
  for (let tries = 1; ; tries++) {
    const [opened] = await Promise.allSettled([openLevelStore(directory)]);
    if (opened.status === 'fulfilled') return use(opened.value).finally(() => opened.value.close());
    if (tries === OPEN_TRIES) throw new ShoalError('INVALID_CONFIG', messageOf(opened.reason));
    await sleep(systemClock, RETRY_MS);
  }
}
