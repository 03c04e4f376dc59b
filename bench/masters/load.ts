import { randomBytes, randomUUID } from 'node:crypto';
import { Committer } from '#client/session/committer';
import type { MasterClient } from '#common/control/master-client';
import { systemClock } from '#common/runtime/clock';
import { masterClient } from '../../test/support/master-client.ts';

const CALLS_AT_ONCE = 256;
const SHAPE = { partitions: 8, copies: 2, minCopies: 1 };

/** One client's calls to the masters. No data is pushed, so the masters are all that is measured. */
export class Load {
  readonly #master: MasterClient;
  readonly #application: string;

  private constructor(master: MasterClient, application: string) {
    this.#master = master;
    this.#application = application;
  }

  static async connect(address: string): Promise<Load> {
    const master = masterClient(address, 60_000);
    const request = { id: randomUUID(), name: 'bench', ttlMs: 3_600_000 };
    return new Load(master, (await master.call('JoinApplication', request)).application);
  }

  async create(maps: number): Promise<string> {
    const request = { ...SHAPE, application: this.#application, token: randomUUID(), maps };
    return (await this.#master.call('CreateShuffle', request)).shape!.id;
  }

  async commit(shuffle: string, map: number): Promise<void> {
    const attempt = randomBytes(16).toString('hex');
    const { won } = await this.#master.call('Commit', { shuffle, map, attempt, fingerprint: attempt });
    if (!won) throw new Error(`the only attempt of map ${map} did not win`);
  }

  /** Commits every map through the SDK's own committer, which sends those of one moment together. */
  commitAll(shuffle: string, maps: number, atOnce: number): Promise<number> {
    const committer = new Committer({ master: this.#master, clock: systemClock }, shuffle);
    const signals = Array.from({ length: atOnce }, () => new AbortController().signal);
    return inBulk(
      maps,
      async (map, lane) => {
        const attempt = randomUUID().replaceAll('-', '');
        const commit = { map, attempt, fingerprint: attempt, allowChange: false };
        if (!(await committer.commit(commit, signals[lane]!))) throw new Error(`map ${map} did not win`);
      },
      atOnce,
    );
  }

  async delete(shuffle: string): Promise<void> {
    await this.#master.call('DeleteShuffle', { shuffle });
  }

  async end(): Promise<void> {
    await this.#master.call('DeleteApplication', { application: this.#application });
    this.#master.close();
  }
}

/** Runs a step for each number below `count`, many at once, and gives the steps per second. */
export async function inBulk(
  count: number,
  step: (index: number, lane: number) => Promise<unknown>,
  atOnce = CALLS_AT_ONCE,
): Promise<number> {
  const startedAt = performance.now();
  let next = 0;
  const lane = async (_: unknown, number: number): Promise<void> => {
    while (next < count) await step(next++, number);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return count / ((performance.now() - startedAt) / 1000);
}
