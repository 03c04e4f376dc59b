// Hadoop's own programs, on Shoal and on Hadoop's own shuffle.
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { startSecure } from '../../security/fixture.ts';
import { ROOT } from '../../support/cache.ts';
import { startCluster } from '../../support/cluster.ts';
import { emptied, masterStatus, waitFor } from '../../support/cluster-state.ts';
import { FULL } from '../support/libraries.ts';
import { IN_CONTAINER, LOCAL, MapReduceJob, onShoal, parts } from '../support/mapreduce-job.ts';
import type { Conf } from '../support/site.ts';
import type { Yarn } from '../support/yarn.ts';

const ROWS = 1_200_000;

export function exampleTests(yarn: () => Yarn): void {
  const scratch = (): ((name: string) => string) => {
    const folder = mkdtempSync(join(yarn().folder, 'example-'));
    return (name) => join(folder, name);
  };

  /** Runs an example on two files of lines with each shuffle, and compares the files that it writes. */
  async function compare(program: string, line: (index: number) => string, conf: Conf, shoal: Conf) {
    const at = scratch();
    mkdirSync(at('in'));
    for (const file of [0, 1])
      writeFileSync(
        join(at('in'), `${file}.txt`),
        Array.from({ length: 100_000 }, (_, index) => `${line(2 * index + file)}\n`).join(''),
      );
    const jobs = await Promise.all([
      MapReduceJob.example(yarn(), program, { ...conf, ...shoal }, at('in'), at('shoal')).succeeded(),
      MapReduceJob.example(yarn(), program, { ...conf, ...LOCAL }, at('in'), at('own')).succeeded(),
    ]);
    expect(parts(at('own')).map(({ length }) => length > 1000)).toEqual([true, true]);
    expect(parts(at('shoal')).map((part, index) => part.equals(parts(at('own'))[index]!))).toEqual([
      true,
      true,
    ]);
    return jobs;
  }

  test('TeraSort passes TeraValidate with a worker killed, and reducers whose input exceeds their heap', async () => {
    const at = scratch();
    const [cluster, generated] = await Promise.all([
      startCluster({ workers: 2 }),
      MapReduceJob.example(yarn(), 'teragen', LOCAL, String(ROWS), at('in')).succeeded(),
    ]);
    const conf = {
      'mapreduce.input.fileinputformat.split.minsize': (ROWS * 100) / 2,
      ...IN_CONTAINER,
      'mapreduce.job.reduces': 2,
      'mapreduce.task.io.sort.mb': 16,
      'mapreduce.reduce.java.opts': '-Xmx56m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC',
      'mapreduce.reduce.shuffle.input.buffer.percent': 0.2,
    };
    const job = MapReduceJob.example(
      yarn(),
      'terasort',
      { ...conf, ...onShoal(cluster) },
      at('in'),
      at('out'),
    );
    const pushed = (): Promise<number> => readMetric(cluster.workers[0]!, 'shoal_worker_pushed_bytes_total');
    await waitFor(
      'a push',
      async () => (await pushed()) === 0 && `the client says: ${job.output.slice(-3000)}`,
      180_000,
    );
    await cluster.workers[0]!.kill();
    expect((await masterStatus(cluster)).applications).toMatchObject([
      {
        name: 'TeraSort',
        origin: { id: job.id, engine: expect.stringMatching(/^MapReduce 3\./) as unknown },
      },
    ]);
    await job.succeeded();

    expect(await job.attempts()).toEqual(['m0.0', 'm1.0', 'r0.0', 'r1.0']);
    expect(await job.counters()).toMatchObject({ MAPS_IN_SHOAL: 2, REDUCE_OUTPUT_RECORDS: ROWS });
    await MapReduceJob.example(yarn(), 'teravalidate', LOCAL, at('out'), at('report')).succeeded();
    const sum = BigInt(/CHECKSUM=(\d+)/.exec(generated.output)![1]!);
    expect(parts(at('report')).join()).toBe(`checksum\t${sum.toString(16)}\n`);
    await waitFor(
      'the job to be deleted',
      async () => (await masterStatus(cluster)).applications.length > 0 && 'it is there',
    );
    if (!FULL) return;
    await MapReduceJob.example(yarn(), 'terasort', LOCAL, at('in'), at('own')).succeeded();
    expect(Buffer.concat(parts(at('out'))).equals(Buffer.concat(parts(at('own'))))).toBe(true);
  });

  test.runIf(FULL)(
    "word count with the manual's settings and zstd has Hadoop's result and counters",
    async () => {
      const cluster = await startCluster();
      const manual = readFileSync(join(ROOT, 'docs/mapreduce.md'), 'utf8').matchAll(
        /^ +-D ?'?([\w.-]+)=([^'\\]*?)'? \\$/gm,
      );
      const shoal = {
        ...Object.fromEntries([...manual].map(([, key, value]) => [key!, value!])),
        'shoal.master': cluster.address,
        'shoal.compression.codec': 'zstd',
        'mapreduce.reduce.shuffle.parallelcopies': 9,
      };
      const words = (index: number): string =>
        `común größe-${index % 7} the-same-start-${(index * 7919) % 30_011} ${index % 1000}`;
      const [job, own] = await compare('wordcount', words, { 'mapreduce.job.reduces': 2 }, shoal);

      const counters = await job.counters();
      const labels = {
        MAP_OUTPUT_RECORDS: 'Map output records',
        MAP_OUTPUT_BYTES: 'Map output bytes',
        COMBINE_INPUT_RECORDS: 'Combine input records',
        COMBINE_OUTPUT_RECORDS: 'Combine output records',
        SHUFFLED_MAPS: 'Shuffled Maps ',
        MERGED_MAP_OUTPUTS: 'Merged Map outputs',
        REDUCE_INPUT_GROUPS: 'Reduce input groups',
        REDUCE_INPUT_RECORDS: 'Reduce input records',
        SPILLED_RECORDS: 'Spilled Records',
      };
      const totals = own.output.split('completed successfully')[1]!;
      const ownCounter = (label: string): number => Number(new RegExp(`${label}=(\\d+)`).exec(totals)![1]);
      expect(counters).toMatchObject(
        Object.fromEntries(Object.entries(labels).map(([name, label]) => [name, ownCounter(label)])),
      );
      expect(counters.REDUCE_SHUFFLE_BYTES).toBe(counters.MAP_OUTPUT_MATERIALIZED_BYTES);
      // LZ4 would need three bytes for each pair's repeat alone.
      expect(counters.REDUCE_SHUFFLE_BYTES).toBeLessThan(3 * counters.REDUCE_INPUT_RECORDS!);
      expect(job.appMasterLog).toMatch(
        /no effect on a MapReduce shuffle through Shoal: mapreduce.reduce.shuffle.parallelcopies\n/,
      );
      await emptied(cluster);
    },
  );

  test.runIf(FULL)(
    "secondary sort has Hadoop's result, with a token in a file that travels with the job",
    async () => {
      const numbers = (index: number): string => `${index % 500} ${((index * 7919) % 200_003) - 100_000}`;
      const conf = { 'mapreduce.job.reduces': 2, 'mapreduce.task.io.sort.mb': 1 };
      const { cluster, secret } = await startSecure({ workers: 1 });
      const file = scratch()('shoal-token');
      writeFileSync(file, secret.token('alice'));
      // This is what -files sets.
      const token = { tmpfiles: `file://${file}`, 'shoal.auth.token.file': 'shoal-token' };
      const [job] = await compare('secondarysort', numbers, conf, { ...onShoal(cluster), ...token });
      expect(await job.counters()).toMatchObject({ MAPS_IN_SHOAL: 2, REDUCE_INPUT_GROUPS: 500 });
    },
  );
}
