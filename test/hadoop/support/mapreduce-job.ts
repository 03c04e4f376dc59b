// Submits MapReduce jobs as `hadoop jar` does, and reads their histories.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { waitFor } from '../../support/cluster-state.ts';
import { jarsIn, pluginJar } from './libraries.ts';
import { asFlags, type Conf } from './site.ts';
import { Submission } from './submission.ts';
import type { Yarn } from './yarn.ts';

/** Hadoop's own shuffle, in the client's process. */
export const LOCAL: Conf = { 'mapreduce.framework.name': 'local' };

/** TeraSort reads its partitions by a relative path, which Hadoop would resolve in the client's folder on this file system. */
export const IN_CONTAINER: Conf = { 'mapreduce.job.working.dir': '.' };

export function onShoal({ address }: { address: string }): Conf {
  return {
    'shoal.master': address,
    'yarn.app.mapreduce.am.command-opts': '-Xmx1024m io.shoal.mapreduce.ShoalAppMaster',
    'mapreduce.job.map.output.collector.class': 'io.shoal.mapreduce.ShoalMapOutputCollector',
    'mapreduce.job.reduce.shuffle.consumer.plugin.class': 'io.shoal.mapreduce.ShoalShuffleConsumer',
  };
}

interface HistoryEvent {
  readonly type: string;
  readonly attemptId?: string;
  readonly submitTime?: number;
  readonly finishTime?: number;
  readonly totalCounters?: { groups: { counts: { name: string; value: number }[] }[] };
}

export class MapReduceJob extends Submission {
  constructor(yarn: Yarn, jar: string, program: string, conf: Conf, args: readonly string[]) {
    const plugin = 'shoal.master' in conf ? ['-libjars', pluginJar('mapreduce')] : [];
    super(
      yarn,
      yarn.run('org.apache.hadoop.util.RunJar', [jar, program, ...plugin, ...asFlags(conf), ...args]),
    );
  }

  static example(yarn: Yarn, program: string, conf: Conf, ...args: string[]): MapReduceJob {
    const jar = jarsIn(yarn.jars).find((path) => path.includes('hadoop-mapreduce-examples'))!;
    return new MapReduceJob(yarn, jar, program, conf, args);
  }

  get id(): string {
    return `job${this.serial}`;
  }

  /** Gives the first line of the diagnostics. */
  failed(): Promise<string> {
    return this.failedWith(/failed with state \w+ due to: (.*)/);
  }

  /** Waits until the application master has seen so many tasks succeed. */
  finished(kind: 'm' | 'r', tasks: number): Promise<void> {
    return this.logged(new RegExp(`_${kind}_\\d+ Task Transitioned from \\w+ to SUCCEEDED`), tasks);
  }

  /** Waits until a next application master would find this event. */
  historyFlushed(event: string, times = 1): Promise<void> {
    const staged = join(
      this.yarn.folder,
      'staging',
      userInfo().username,
      '.staging',
      this.id,
      `${this.id}_1.jhist`,
    );
    return waitFor(
      event,
      () =>
        readFileSync(staged, 'utf8').split(`{"type":"${event}"`).length <= times &&
        'it is not in the history',
    );
  }

  /** Each attempt that was started, such as `m0.1` for the second of the first map, in the order of their names. */
  async attempts(event = /_ATTEMPT_STARTED/): Promise<string[]> {
    return (await this.#history())
      .filter(({ type }) => event.test(type))
      .map(({ attemptId }) => attemptId!.replace(/.*_([mr])_0*(\d+)_(\d+)$/, '$1$2.$3'))
      .sort();
  }

  async counters(): Promise<Record<string, number>> {
    const { groups } = (await this.#history()).find(({ type }) => type === 'JOB_FINISHED')!.totalCounters!;
    return Object.fromEntries(groups.flatMap(({ counts }) => counts.map(({ name, value }) => [name, value])));
  }

  /** From its submission to its end. */
  async seconds(): Promise<number> {
    const history = await this.#history();
    const of = (wanted: string): HistoryEvent => history.find(({ type }) => type === wanted)!;
    return (of('JOB_FINISHED').finishTime! - of('JOB_SUBMITTED').submitTime!) / 1000;
  }

  async #history(): Promise<HistoryEvent[]> {
    const read = (): string => this.yarn.logs(new RegExp(`/${this.id}[^/]*\\.jhist$`));
    await waitFor("the job's history", () => !read() && 'there is none');
    return read()
      .split('\n')
      .filter((line) => line.startsWith('{"type":"') && line.includes('"event":{'))
      .map((line) => JSON.parse(line) as { type: string; event: Record<string, object> })
      .map(({ type, event }) => ({ ...Object.values(event)[0], type }));
  }
}

/** The files that a job's tasks wrote, in the order of their partitions. */
export function parts(folder: string): Buffer[] {
  if (!existsSync(join(folder, '_SUCCESS'))) throw new Error(`no job has committed ${folder}`);
  return readdirSync(folder)
    .filter((name) => name.startsWith('part-'))
    .sort()
    .map((name) => readFileSync(join(folder, name)));
}
