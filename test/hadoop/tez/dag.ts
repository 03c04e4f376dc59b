// Submits programs to Tez, and reads what its application master logs of them.
import { join } from 'node:path';
import { expectEachOnce } from '../support/fixture.ts';
import { jobsJar, libraries, pluginJar, QUICK_START, TEZ_VERSION } from '../support/libraries.ts';
import { parts } from '../support/mapreduce-job.ts';
import { Script } from '../support/script.ts';
import { APP_MASTER_MIB, asFlags, type Conf, OPENS, TASK_MIB } from '../support/site.ts';
import { Submission } from '../support/submission.ts';
import type { Yarn } from '../support/yarn.ts';

const NUMBERS = 40_000;

export const TEZ_JARS = await libraries('tez', TEZ_VERSION);

/** The settings of the tests' Tez, which say nothing of Shoal. */
export const TEZ: Conf = {
  'tez.ignore.lib.uris': true,
  'tez.use.cluster.hadoop-libs': true,
  'tez.cluster.additional.classpath.prefix': `${TEZ_JARS}/*`,
  'tez.am.tez-ui.webservice.enable': false,
  'tez.am.resource.memory.mb': APP_MASTER_MIB,
  'tez.am.launch.cluster-default.cmd-opts': `${OPENS} ${QUICK_START}`,
  'tez.am.launch.cmd-opts': '-Xmx512m',
  'tez.am.am-rm.heartbeat.interval-ms.max': 200,
  'tez.am.sleep.time.before.exit.millis': 500,
  'tez.task.resource.memory.mb': TASK_MIB,
  'tez.task.launch.cmd-opts': `-Xmx400m ${QUICK_START}`,
  'tez.runtime.io.sort.mb': 32,
};

export function onShoal({ address }: { address: string }): Conf {
  return {
    'shoal.master': address,
    'tez.aux.uris': `file://${pluginJar('tez')}`,
    'tez.am.launch.cmd-opts': '-Xmx512m io.shoal.tez.ShoalAppMaster',
  };
}

export class TezJob extends Submission {
  constructor(yarn: Yarn, main: string, conf: Conf, args: readonly string[], jars: readonly string[] = []) {
    const staging = { 'tez.staging-dir': join(yarn.folder, 'staging') };
    super(
      yarn,
      yarn.run(main, [...asFlags({ ...TEZ, ...staging, ...conf }), ...args], [`${TEZ_JARS}/*`, ...jars]),
    );
  }

  /** The attempts that have ended so, such as `source0.1`, in the order of their names. */
  attempts(status = '\\w+'): string[] {
    const ended = new RegExp(
      `TASK_ATTEMPT_FINISHED\\]: vertexName=(\\w+), taskAttemptId=\\w+_0*(\\d+)_(\\d+),.*? status=${status}\\b`,
      'g',
    );
    return [...this.appMasterLog.matchAll(ended)]
      .map(([, vertex, task, attempt]) => `${vertex}${task}.${attempt}`)
      .sort();
  }

  /** Its value in each DAG that has it. */
  counter(name: string): number[] {
    const found = this.appMasterLog.matchAll(new RegExp(`Event:DAG_FINISHED.*?\\b${name}=(\\d+)`, 'g'));
    return [...found].map(([, value]) => Number(value));
  }

  finished(vertex: string): Promise<void> {
    return this.logged(new RegExp(`VERTEX_FINISHED\\]: vertexName=${vertex},`));
  }

  /** Gives the first line of the DAG's diagnostics. */
  failed(): Promise<string> {
    return this.failedWith(/^diagnostics: (.*)/m);
  }
}

/** A run of `io.shoal.it.Edges`: `source`, an ordered edge with auto-reduce, `sorter`, an unordered edge, and `sink`. */
export class Edges extends Script {
  readonly #yarn: Yarn;

  constructor(yarn: Yarn) {
    super(yarn.folder);
    this.#yarn = yarn;
  }

  async start(conf: Conf, dags = 1): Promise<TezJob> {
    const jar = await jobsJar('tez', [TEZ_JARS, this.#yarn.jars]);
    const own = {
      'script.folder': this.folder,
      'edges.numbers': NUMBERS,
      'tez.runtime.io.sort.mb': 2,
      'tez.cluster.additional.classpath.prefix': `${TEZ_JARS}/*:${jar}`,
    };
    const outputs = Array.from({ length: dags }, (_, dag) => join(this.folder, `out-${dag}`));
    return new TezJob(this.#yarn, 'io.shoal.it.Edges', { ...own, ...conf }, outputs, [jar]);
  }

  /** The job must succeed, with every number once in each DAG's output. */
  async check(job: TezJob, dags = 1): Promise<void> {
    await job.succeeded();
    for (let dag = 0; dag < dags; dag++) expectEachOnce(parts(join(this.folder, `out-${dag}`)), NUMBERS);
  }
}
