import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sum } from '#common/collections';
import type { Config } from '#daemon/local/daemon-process';
import { waitFor } from '../../support/cluster-state.ts';
import type { Driver } from './driver.ts';
import type { Rest } from './rest.ts';

/** A `diamond` has a pipelined and a blocking edge side by side, so each record arrives twice. A `union` is a hash edge beside another, from a source that is empty. */
export type Edge =
  'hash' | 'range' | 'rebalance' | 'rescale' | 'forward' | 'broadcast' | 'global' | 'diamond' | 'union';

export interface Plan {
  readonly edge: Edge;
  readonly maps: number;
  /** With 0, the scheduler chooses. */
  readonly reducers: number;
  /** Each map writes this many. */
  readonly records: number;
  readonly recordBytes: number;
  readonly keys: number;
  /** Whether each attempt of a map writes other records, to other keys. */
  readonly changes: boolean;
}

/** Where a task can be held: at its start, after some records, or for a map at its end. The last is a union's empty source. */
export type Point = 'map' | 'writing' | 'written' | 'reduce' | 'reading' | 'other';

/** What one reducer got. */
export interface Sum {
  readonly records: number;
  readonly checksum: string;
  /** Whether each map's records came in the order of writing. */
  readonly inOrder: boolean;
  /** Each is "MAP-ATTEMPT". */
  readonly producers: string[];
  readonly hasLastWatermark: boolean;
}

const USUAL: Plan = {
  edge: 'range',
  maps: 3,
  reducers: 2,
  records: 20_000,
  recordBytes: 100,
  keys: 1000,
  changes: false,
};

/** One run of io.shoal.it.Exchange: a stage of maps, and one of reducers. */
export class Exchange {
  readonly plan: Plan;
  id = '';
  readonly #driver: Driver;
  readonly #cluster: Rest;
  readonly #folder: string;

  constructor(driver: Driver, cluster: Rest, plan: Partial<Plan> = {}) {
    this.plan = { ...USUAL, ...plan };
    this.#driver = driver;
    this.#cluster = cluster;
    this.#folder = mkdtempSync(join(driver.folder, 'job-'));
    appendFileSync(join(this.#folder, 'runs'), '');
  }

  /** Holds every task at a point, or only "TASK-ATTEMPT". The result lets them go on. */
  hold(point: Point, run?: string): () => void {
    const file = join(this.#folder, ['hold', point, run].filter(Boolean).join('-'));
    writeFileSync(file, '');
    return () => rmSync(file);
  }

  /** Each "TASK-ATTEMPT" that has reached a point. */
  runs(point: Point): string[] {
    const lines = readFileSync(join(this.#folder, 'runs'), 'utf8').split('\n');
    return lines
      .flatMap((line) => (line.startsWith(`${point}-`) ? [line.slice(point.length + 1)] : []))
      .sort();
  }

  reached(point: Point, count = 1): Promise<void> {
    let [polls, state] = [0, 'unknown'];
    const obstacle = async (): Promise<string | false> => {
      if (this.runs(point).length >= count) return false;
      if (++polls % 20 === 0) ({ state } = await this.#cluster.job(this.id).catch(() => ({ state })));
      if (state === 'FAILED') await this.#cluster.finished(this.id);
      return `the job is ${state}, with [${this.runs(point).join()}] there`;
    };
    return waitFor(`${count} runs to reach "${point}"`, obstacle, 120_000);
  }

  /** Waits until Flink counts this many maps as finished. */
  mapsFinished(count: number): Promise<void> {
    return waitFor(`${count} maps to finish`, async () => {
      const { state, vertices } = await this.#cluster.job(this.id);
      return vertices[0]?.tasks.FINISHED !== count && `the job is ${state}`;
    });
  }

  async start(config: Config = {}, verb: 'exchange' | 'cached' = 'exchange'): Promise<this> {
    this.id = await this.#driver.submit(this.#cluster, verb, { ...this.plan, folder: this.#folder }, config);
    return this;
  }

  /** Waits for the job to finish, and gives each reducer's sum. */
  async result(): Promise<Sum[]> {
    await this.#cluster.finished(this.id);
    const reply = await this.#cluster.get<Record<string, { name: string; value: string }[]>>(
      `/jobs/${this.id}/accumulators`,
    );
    return reply['user-task-accumulators']!.sort((a, b) => Number(a.name) - Number(b.name)).flatMap(
      ({ value }) => JSON.parse(value) as Sum[],
    );
  }

  async run(config: Config = {}): Promise<Sum[]> {
    return (await this.start(config)).result();
  }
}

/** What does not depend on which reducer got which record. */
export function total(sums: readonly Sum[]): { records: number; checksum: string } {
  const checksum = sums.reduce((all, one) => BigInt.asIntN(64, all + BigInt(one.checksum)), 0n);
  return { records: sum(sums, ({ records }) => records), checksum: String(checksum) };
}

/** Every "MAP-ATTEMPT" that some reducer has read. */
export function producersOf(sums: readonly Sum[]): string[] {
  return [...new Set(sums.flatMap(({ producers }) => producers))].sort();
}
