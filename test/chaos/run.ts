import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'shoal';
import { getOrAdd } from '#common/collections';
import { emptied, healed } from '../support/cluster-state.ts';
import { Dice } from '../support/dice.ts';
import { Jobs } from './jobs.ts';
import { type Rig, WORKERS } from './rig.ts';
import type { Fault } from './scene.ts';

const HEAL_MS = 100_000;
/** The faults that one kept shuffle lives through. */
const KEEP_FOR = 10;

export interface Plan {
  readonly seed: number;
  readonly kinds: readonly Fault[];
  /** The run ends at whichever of these two limits comes first. */
  readonly faults: number;
  readonly durationMs: number;
}

export interface Findings {
  /** By kind, the jobs' longest wait during each fault and its healing. */
  readonly stallsMs: Map<string, number[]>;
  readonly shuffles: number;
  readonly records: number;
}

/** Causes one fault at a time under running jobs. It rejects as soon as a promise is broken. */
export async function runChaos(rig: Rig, plan: Plan): Promise<Findings> {
  await using application = await connect({ master: rig.cluster.address, name: 'chaos' });
  const jobs = new Jobs(application, plan.seed);
  const run = async (): Promise<Findings> => {
    await jobs.start();
    const stallsMs = await causeFaults(rig, jobs, plan);
    await jobs.stop();
    await emptied(rig.cluster);
    return { stallsMs, ...jobs.totals };
  };
  return await Promise.race([run(), jobs.failed]);
}

async function causeFaults(rig: Rig, jobs: Jobs, plan: Plan): Promise<Map<string, number[]>> {
  const stallsMs = new Map<string, number[]>();
  const kinds = new Dice(plan.seed, 0).deal(plan.kinds);
  const endAt = performance.now() + plan.durationMs;
  for (let number = 1; number <= plan.faults && performance.now() < endAt; number++) {
    if (number % KEEP_FOR === 0) await jobs.renewKept();
    const fault = kinds.next().value;
    const dice = new Dice(plan.seed, 3 + number);
    const victim = dice.below(WORKERS);
    await sleep(dice.below(300));
    process.stderr.write(`${number}: ${fault.name}`);

    const startedAt = performance.now();
    jobs.stalls.takeLongestMs();
    await fault.run({ rig, jobs, dice, victim });
    await healed(rig.cluster, HEAL_MS);
    await jobs.finishRounds(0);
    const stallMs = jobs.stalls.takeLongestMs();
    getOrAdd(stallsMs, fault.name, () => []).push(stallMs);
    console.error(`, stall ${seconds(stallMs)}, over in ${seconds(performance.now() - startedAt)}`);

    const dead = [...rig.masters, ...rig.cluster.workers].find(({ running }) => !running);
    if (dead) throw new Error(`a ${dead.role} has crashed`);
  }
  return stallsMs;
}

export function seconds(ms: number): string {
  return `${(ms / 1000).toFixed(2)} s`;
}
