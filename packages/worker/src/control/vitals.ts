import type { Counter } from 'prom-client';
import { sum } from '#common/collections';
import type { ProcessReading } from '#common/daemon';
import type { Vitals } from '#common/protocol/messages';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import type { WorkerMetrics } from '../metrics.ts';

const PERIOD_MS = 1000;

type Totals = Record<
  'seconds' | 'cpu' | 'busy' | 'waited' | 'first' | 'received' | 'fetched' | 'forwarded' | 'flushed',
  number
>;

/** Turns a worker's counters into rates, for its heartbeats. */
export class VitalsMeter {
  readonly #metrics: WorkerMetrics;
  readonly #readProcess: () => ProcessReading;
  readonly #clock: Clock;
  readonly #timer: Timer;
  #before: Totals | undefined;
  #now: Totals | undefined;

  constructor(metrics: WorkerMetrics, readProcess: () => ProcessReading, clock: Clock) {
    this.#metrics = metrics;
    this.#readProcess = readProcess;
    this.#clock = clock;
    this.#timer = every(clock, PERIOD_MS, () => void this.#sample());
    void this.#sample();
  }

  latest(): Vitals {
    const [before, now] = [this.#before, this.#now];
    const rate = (name: keyof Totals): number =>
      before && now ? (now[name] - before[name]) / (now.seconds - before.seconds) : 0;
    const share = (name: keyof Totals): number => Math.round(rate(name) * 1000) / 1000;
    const { version, httpPort, memoryBytes, maxDescriptors } = this.#readProcess();
    return {
      version,
      httpPort,
      memoryBytes,
      maxDescriptors,
      cpuCores: share('cpu'),
      busy: Math.min(1, share('busy')),
      waitingPushes: share('waited'),
      receivedRate: Math.round(rate('received')),
      sentRate: Math.round(rate('fetched') + rate('forwarded')),
      pushRate: Math.round(rate('first')),
      fetchRate: Math.round(rate('fetched')),
      flushRate: Math.round(rate('flushed')),
    };
  }

  stop(): void {
    this.#timer.cancel();
  }

  async #sample(): Promise<void> {
    const { pushedBytes, pulledBytes, fetchedBytes, forwardedBytes, flushedBytes, poolWaits } = this.#metrics;
    const { cpuSeconds: cpu, busySeconds: busy } = this.#readProcess();
    const totals = {
      seconds: this.#clock.now() / 1000,
      cpu,
      busy,
      waited: poolWaits.seconds(),
      first: await totalOf(pushedBytes, 'first'),
      received: (await totalOf(pushedBytes)) + (await totalOf(pulledBytes)),
      fetched: await totalOf(fetchedBytes),
      forwarded: await totalOf(forwardedBytes),
      flushed: await totalOf(flushedBytes),
    };
    [this.#before, this.#now] = [this.#now, totals];
  }
}

async function totalOf(counter: Counter, copy?: string): Promise<number> {
  const { values } = await counter.get();
  return sum(values, ({ labels, value }) => (copy === undefined || labels.copy === copy ? value : 0));
}
