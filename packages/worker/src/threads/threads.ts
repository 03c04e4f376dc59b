import { sum } from '#common/collections';
import type { Command, CommandReplyInit, ShuffleUsage, Vitals } from '#common/protocol/messages';
import { parseObjectName, serverOf } from '#common/remote/object-names';
import { ignore } from '#common/runtime/waiting';
import type { MetricValues } from '../metrics.ts';
import { allowancesFor, commandFor } from './command-for.ts';
import type { IoThread, ThreadBeat } from './io-thread.ts';

const SUMMED = ['receivedRate', 'sentRate', 'pushRate', 'fetchRate', 'flushRate', 'waitingPushes'] as const;

/** A worker's threads, as the one worker that the master sees. The first is the one that talks to it. */
export class Threads {
  readonly #all: readonly IoThread[];
  /** Each store has the index of its thread here. */
  readonly #owners: ReadonlyMap<string, number>;

  private constructor(all: readonly IoThread[]) {
    this.#all = all;
    this.#owners = new Map(
      all.flatMap((one, index) => one.heartbeat().stores.map(({ id }) => [id, index] as const)),
    );
  }

  /** All of them, or none. */
  static async start(count: number, start: (index: number) => Promise<IoThread>): Promise<Threads> {
    const starting = Array.from({ length: count }, (_, index) => start(index));
    try {
      return new Threads(await Promise.all(starting));
    } catch (error) {
      await Promise.allSettled(starting.map(async (one) => (await one).close()));
      throw error;
    }
  }

  begin(): void {
    for (const thread of this.#all) thread.begin();
  }

  async run(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    const running = this.#all.flatMap((thread, index) => {
      const owns = (store: string): boolean => this.#ownerOf(store) === index;
      const [part, allowances] = [commandFor(command, owns), allowancesFor(command, owns)];
      if (part) return thread.run({ ...part, allowances }, signal);
      // A thread that is stuck must not hold up what is for the others.
      if (allowances.length > 0) thread.run({ id: command.id, allowances }, signal).catch(ignore);
      return [];
    });
    const replies = await Promise.all(running);
    return {
      ...replies[0],
      sizes: replies.flatMap(({ sizes = [] }) => sizes),
      contents: replies.flatMap(({ contents = [] }) => contents),
    };
  }

  heartbeat(): ThreadBeat {
    const beats = this.#all.map((thread) => thread.heartbeat());
    return {
      stores: beats.flatMap(({ stores }) => stores),
      stranded: beats.flatMap(({ stranded }) => stranded),
      damaged: beats.flatMap(({ damaged }) => damaged),
      cold: beats.flatMap(({ cold }) => cold),
      tier: (beats.find(({ tier }) => !tier?.marker) ?? beats[0]!).tier,
      unreachable: beats.flatMap(({ unreachable }) => unreachable),
      vitals: beats[0]!.vitals && mergeVitals(beats.flatMap(({ vitals }) => vitals ?? [])),
    };
  }

  usage(all: boolean): ShuffleUsage[] {
    return this.#all.flatMap((thread) => thread.usage(all));
  }

  metrics(): Promise<MetricValues[]> {
    return Promise.all(this.#all.map((thread) => thread.metrics()));
  }

  async depart(): Promise<void> {
    await Promise.allSettled(this.#all.map((thread) => thread.depart()));
  }

  /** Each gets its time, whatever becomes of the others. */
  async close(): Promise<void> {
    const closing = this.#all.map((thread) => thread.close());
    await Promise.allSettled(closing);
    await Promise.all(closing);
  }

  /** The first answers for a store that none has. */
  #ownerOf(store: string): number {
    return (
      this.#owners.get(store) ?? (parseObjectName(store) ? serverOf(store, this.#all.length, 'threads') : 0)
    );
  }
}

/** The first has what is true of the whole process. */
function mergeVitals(all: readonly Vitals[]): Vitals {
  const merged = { ...all[0]!, busy: Math.max(...all.map(({ busy }) => busy)) };
  for (const field of SUMMED) merged[field] = sum(all, (one) => one[field]);
  return merged;
}
