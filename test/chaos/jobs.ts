import { setTimeout as sleep } from 'node:timers/promises';
import type { Application, Shuffle } from 'shoal';
import { waitFor } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { Dice } from '../support/dice.ts';
import { StallMeter } from './stall-meter.ts';

/** Half of the default `rss.worker.timeout`: no job may have to wait for a worker to be declared lost. */
const HANG_MS = 60_000;
/** Writers and readers pause between steps, so that a fault finds them halfway. */
const PAUSE_MS = 30;
const STEPS = 6;

interface Written {
  readonly shuffle: Shuffle;
  readonly data: Dataset;
}

/**
 * Three lanes of work. Two write, check and delete shuffle after shuffle. The third checks one kept shuffle
 * again and again, which so meets several faults in a row. Nothing is retried: any error ends the run.
 */
export class Jobs {
  readonly stalls = new StallMeter();
  readonly totals = { shuffles: 0, records: 0 };
  /** Rejects at the first error, wrong record or hang. */
  readonly failed: Promise<never>;
  readonly #application: Application;
  readonly #seed: number;
  readonly #keptDice: Dice;
  /** Rounds finished by each lane. */
  readonly #rounds: number[] = [];
  readonly #lanes: Promise<void>[] = [];
  readonly #retired: Written[] = [];
  readonly #watchdog: NodeJS.Timeout;
  #fail: (error: unknown) => void = () => undefined;
  #kept: Written | undefined;
  #stopping = false;

  constructor(application: Application, seed: number) {
    this.#application = application;
    this.#seed = seed;
    this.#keptDice = new Dice(seed, 1);
    this.failed = new Promise((_resolve, reject) => (this.#fail = reject));
    this.#watchdog = setInterval(() => {
      const what = this.stalls.overdue(HANG_MS);
      if (what) this.#fail(new Error(`hang: ${what} has waited for ${HANG_MS} ms`));
    }, 1000).unref();
  }

  get kept(): Shuffle {
    return this.#kept!.shuffle;
  }

  async start(): Promise<void> {
    await this.renewKept();
    for (const dice of [new Dice(this.#seed, 2), new Dice(this.#seed, 3)]) {
      this.#addLane(async () => {
        const written = await this.#write(dice);
        await this.#read(written);
        await this.#delete(written);
      });
    }
    this.#addLane(async () => {
      await this.#read(this.#kept!);
      for (const written of this.#retired.splice(0)) await this.#delete(written);
    });
  }

  async renewKept(): Promise<void> {
    const written = await this.#write(this.#keptDice);
    if (this.#kept) this.#retired.push(this.#kept);
    this.#kept = written;
  }

  /** Waits until every lane has finished the round that it is in, and `more` further ones. */
  async finishRounds(more: number): Promise<void> {
    const goals = this.#rounds.map((rounds) => rounds + 1 + more);
    const behind = (): string | false =>
      goals.some((goal, lane) => this.#rounds[lane]! < goal) && 'a lane is behind';
    await waitFor('the jobs to get on', behind, 5 * HANG_MS);
  }

  /** Lets the lanes finish, and deletes what is left. */
  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(this.#lanes);
    for (const written of [...this.#retired, this.#kept!]) await this.#delete(written);
    clearInterval(this.#watchdog);
  }

  #addLane(round: () => Promise<void>): void {
    const lane = this.#rounds.push(0) - 1;
    const run = async (): Promise<void> => {
      for (; !this.#stopping; this.#rounds[lane]!++) await round();
    };
    this.#lanes.push(run().catch(this.#fail));
  }

  async #write(dice: Dice): Promise<Written> {
    // The largest records span several batches.
    const recordBytes = dice.pick([200, 2000, 20_000, 100_000]);
    const data = new Dataset({
      maps: 1 + dice.below(4),
      partitions: dice.pick([1, 3, 16, 100]),
      records: Math.ceil((200_000 + dice.below(800_000)) / recordBytes),
      recordBytes,
      seed: dice.below(2 ** 31),
    });
    const { maps, partitions } = data.shape;
    const shuffle = await this.stalls.time('a create', this.#application.createShuffle({ maps, partitions }));
    await Promise.all(Array.from({ length: maps }, (_, map) => this.#runMap({ shuffle, data }, map)));
    return { shuffle, data };
  }

  async #runMap({ shuffle, data }: Written, map: number): Promise<void> {
    const name = `map ${map} of ${shuffle.handle.id}`;
    const boundary = (step: number): number => Math.floor((data.shape.records * step) / STEPS);
    await using writer = shuffle.writer(map);
    for (let step = 0; step < STEPS; step++) {
      await this.stalls.time(
        `a write of ${name}`,
        data.write(writer, map, boundary(step), boundary(step + 1)),
      );
      await sleep(PAUSE_MS);
    }
    const { won } = await this.stalls.time(`the commit of ${name}`, writer.commit());
    if (!won) throw new Error(`the only attempt of ${name} did not win`);
  }

  async #read({ shuffle, data }: Written): Promise<void> {
    const what = `a read of ${shuffle.handle.id}`;
    let endWait = this.stalls.begin(what);
    let step = 0;
    const records = await data.check(shuffle, async (recordsRead) => {
      endWait();
      for (; step < (recordsRead / data.total) * STEPS; step++) await sleep(PAUSE_MS);
      endWait = this.stalls.begin(what);
    });
    endWait();
    this.totals.records += records;
  }

  async #delete({ shuffle }: Written): Promise<void> {
    const { id } = shuffle.handle;
    const { pending, generation } = await this.stalls.time(`the status of ${id}`, shuffle.status());
    if (pending.length > 0 || generation > 0)
      throw new Error(`${id} needs a rerun of maps ${pending.join()}`);
    await this.stalls.time(`the deletion of ${id}`, shuffle.delete());
    this.totals.shuffles++;
  }
}
