// `npm run bench:mapreduce`: TeraSort on Shoal against Hadoop's own shuffle, also with the tasks' node killed after the maps.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { MIB } from '#common/protocol/limits';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { HADOOP_VERSIONS, libraries } from '../../test/hadoop/support/libraries.ts';
import {
  IN_CONTAINER,
  LOCAL,
  MapReduceJob,
  onShoal,
  parts,
} from '../../test/hadoop/support/mapreduce-job.ts';
import type { Conf } from '../../test/hadoop/support/site.ts';
import { Yarn } from '../../test/hadoop/support/yarn.ts';
import { hasLoopbackOnly, rerunOnLoopbackOnly } from '../../test/support/namespaces.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, runSuite } from '../runner/run.ts';

const VERSION = HADOOP_VERSIONS.at(-1)!;
const SIZE_MIB = Number(process.env.SHOAL_BENCH_MIB ?? 1024);
const WARM_UP_MIB = 16;
const ROW_BYTES = 100;
const SLOTS = 2;
/** With no copies, it is the turn of Hadoop's own shuffle. */
const CONTENDERS = [0, ...(process.env.SHOAL_BENCH_COPIES ?? '1,2').split(',').map(Number)];

/** Tasks get Hadoop's default heap and Java's default compilers, and splits of HDFS's default block size. */
const JOB: Conf = {
  ...IN_CONTAINER,
  'mapreduce.map.java.opts': '-Xmx820m',
  'mapreduce.reduce.java.opts': '-Xmx820m',
  'mapreduce.job.reduces': SLOTS,
  'mapreduce.job.reduce.slowstart.completedmaps': 1,
  'fs.local.block.size': 128 * MIB,
  'mapreduce.input.fileinputformat.split.minsize': 128 * MIB,
};

function measure(kill: boolean): Measure {
  return async (run) => {
    const yarn = await Yarn.start(VERSION, { slots: SLOTS });
    const cluster = await ProcessCluster.start();
    const at = (name: string | number): string => join(run.folder, `${kill}-${name}`);
    const rows = (mib: number): number => Math.floor((mib * MIB) / ROW_BYTES);

    async function time(copies: number, isWarmUp: boolean): Promise<number> {
      const mib = isWarmUp ? WARM_UP_MIB : SIZE_MIB;
      const shoal = {
        ...onShoal(cluster),
        'shoal.push.data.replicate': copies > 1,
        'shoal.fallback.policy': 'never',
      };
      rmSync(at('out'), { recursive: true, force: true });
      const job = MapReduceJob.example(
        yarn,
        'terasort',
        { ...JOB, ...(copies > 0 && shoal) },
        at(mib),
        at('out'),
      );
      if (kill && !isWarmUp) {
        await job.finished('m', Math.ceil(mib / 128));
        yarn.killTaskNode();
        yarn.startTaskNode();
      }
      await job.succeeded();
      const written = (await job.counters()).REDUCE_OUTPUT_RECORDS;
      if (written !== rows(mib)) throw new Error(`TeraSort wrote ${written} rows of ${rows(mib)}`);
      return job.seconds();
    }

    try {
      for (const mib of [WARM_UP_MIB, SIZE_MIB])
        await MapReduceJob.example(yarn, 'teragen', LOCAL, String(rows(mib)), at(mib)).succeeded();
      const rounds = await inRounds(run, async (isWarmUp) => {
        const seconds = [];
        let expected: Buffer | undefined;
        for (const copies of CONTENDERS) {
          seconds.push(await time(copies, isWarmUp));
          if (!isWarmUp) continue;
          const sorted = Buffer.concat(parts(at('out')));
          if (!sorted.equals((expected ??= sorted)))
            throw new Error("TeraSort gives other rows on Shoal than on Hadoop's shuffle");
        }
        return seconds;
      });
      return CONTENDERS.slice(1).map((copies, index) =>
        summarize(
          {
            id: `mapreduce-terasort${kill ? '-killed' : ''}-${SIZE_MIB}-${copies}`,
            title: `TeraSort of ${SIZE_MIB} MiB${kill ? ', node killed' : ''}: ${copies === 1 ? 'one copy' : 'two copies'}`,
            unit: 's',
            better: 'lower',
            against: `Hadoop ${VERSION}`,
            target: kill ? 0.7 : copies === 1 ? 1 : undefined,
          },
          rounds.map((seconds) => ({ value: seconds[index + 1]!, baseline: seconds[0] })),
        ),
      );
    } finally {
      await Promise.all([yarn.stop(), cluster.stop()]);
    }
  };
}

if (hasLoopbackOnly()) {
  await runSuite('mapreduce', { terasort: measure(false), 'terasort-killed': measure(true) }, 3);
} else {
  // The jars are downloaded while there is still a network.
  await libraries('hadoop', VERSION);
  rerunOnLoopbackOnly();
}
