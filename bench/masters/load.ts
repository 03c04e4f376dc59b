import { randomBytes, randomUUID } from 'node:crypto';
import type { MasterClient } from '#common/control/master-client';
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
  step: (index: number) => Promise<unknown>,
  atOnce = CALLS_AT_ONCE,
): Promise<number> {
  const startedAt = performance.now();
  let next = 0;
  const lane = async (): Promise<void> => {
    while (next < count) await step(next++);
  };
  await Promise.all(Array.from({ length: atOnce }, lane));
  return count / ((performance.now() - startedAt) / 1000);
}
