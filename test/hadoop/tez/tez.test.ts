import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startSecure } from '../../security/fixture.ts';
import { startCluster } from '../../support/cluster.ts';
import { emptied, masterStatus } from '../../support/cluster-state.ts';
import { Authority } from '../../support/credentials.ts';
import {
  CREDENTIAL,
  FLUSHING,
  loseAllData,
  NOBODY,
  QUICK_LOSS,
  sharedYarn,
  tlsSettings,
} from '../support/fixture.ts';
import { FULL, HADOOP_VERSIONS, TEZ_VERSION } from '../support/libraries.ts';
import { parts } from '../support/mapreduce-job.ts';
import { Edges, onShoal, TezJob } from './dag.ts';
import { runHive } from './hive.ts';

const FIRST_ATTEMPTS = ['sink0.0', 'sink1.0', 'sorter0.0', 'source0.0', 'source1.0'];
const NO_MASTER = { ...onShoal(NOBODY), 'shoal.rpc.timeout': '2s' };

describe(`Tez ${TEZ_VERSION}`, () => {
  const yarn = sharedYarn(HADOOP_VERSIONS[0]!);

  test('a session runs both kinds of edge, with auto-reduce, empty partitions and a worker killed', async () => {
    const cluster = await startCluster();
    const edges = new Edges(yarn()).hold('sorter0.0 start');
    const job = await edges.start(
      { ...onShoal(cluster), 'tez.am.mode.session': true, 'shoal.compression.codec': 'zstd' },
      2,
    );
    await edges.reached('sorter0.0 start');
    expect((await masterStatus(cluster)).applications).toMatchObject([
      { name: 'Edges', origin: { id: `dag${job.serial}_1`, engine: `Tez ${TEZ_VERSION}` } },
    ]);
    await cluster.workers[0]!.kill();
    edges.release('sorter0.0 start');
    await edges.check(job, 2);
    // Of eight sorters, auto-reduce leaves one.
    expect(job.attempts()).toEqual([...FIRST_ATTEMPTS, ...FIRST_ATTEMPTS].sort());
    expect(job.counter('OUTPUTS_IN_SHOAL')).toEqual([3, 3]);
    expect((await masterStatus(cluster)).applications).toEqual([]);
  });

  describe.runIf(FULL)('in full', () => {
    test("Tez's ordered word count has the result of Tez's own shuffle", async () => {
      const cluster = await startCluster({ workers: 1 });
      const folder = mkdtempSync(join(yarn().folder, 'example-'));
      // Each word has a count of its own, since the example leaves the order of ties open.
      const lines = Array.from({ length: 400 }, (_, word) => `wörd-${word} `.repeat(word + 1));
      mkdirSync(join(folder, 'in'));
      writeFileSync(join(folder, 'in', 'words'), lines.join('\n'));
      const count = (name: string, conf = {}): Promise<TezJob> =>
        new TezJob(yarn(), 'org.apache.tez.examples.OrderedWordCount', conf, [
          join(folder, 'in'),
          join(folder, name),
          '3',
        ]).succeeded();
      const job = await count('shoal', onShoal(cluster));
      await count('own');
      expect(parts(join(folder, 'own')).join().split('\n').length).toBe(401);
      expect(parts(join(folder, 'shoal')).join()).toBe(parts(join(folder, 'own')).join());
      expect(job.counter('OUTPUTS_IN_SHOAL')).toEqual([4]);
      await emptied(cluster);
    });

    test('Hive joins, groups and orders through Shoal', async () => {
      const cluster = await startCluster({ workers: 1 });
      const folder = mkdtempSync(join(yarn().folder, 'table-'));
      const ids = Array.from({ length: 30_000 }, (_, id) => id);
      writeFileSync(join(folder, 'rows'), ids.map((id) => `${id},${id >> 1}\n`).join(''));
      const hive = await runHive(
        yarn(),
        onShoal(cluster),
        `set hive.auto.convert.join=false;
         set hive.tez.auto.reducer.parallelism=true;
         set hive.exec.reducers.bytes.per.reducer=200000;
         create external table tree (id int, parent int) row format delimited fields terminated by ',' location '${folder}';
         select 'row', p.parent % 5 k, sum(c.id) from tree c join tree p on c.parent = p.id group by p.parent % 5 order by k;`,
      );
      await hive.succeeded();
      const sums = [0, 1, 2, 3, 4].map(
        (key) => `row\t${key}\t${ids.filter((id) => (id >> 2) % 5 === key).reduce((a, b) => a + b)}`,
      );
      expect(hive.output.match(/^row\t.*/gm)).toEqual(sums);
      expect(
        Number(/OUTPUTS_IN_SHOAL=(\d+)/.exec(hive.appMasterLog.split('Event:DAG_FINISHED').at(-1)!)?.[1]),
      ).toBeGreaterThanOrEqual(4);
      await emptied(cluster);
    });

    test('neither a failed attempt nor a lost NodeManager reruns a finished task', async () => {
      const cluster = await startCluster({ workers: 1 });
      const edges = new Edges(yarn()).fail('source0.0 end').hold('sorter0.0 start');
      const job = await edges.start(onShoal(cluster));
      await Promise.all([edges.reached('sorter0.0 start'), job.finished('source')]);
      yarn().killTaskNode();
      yarn().startTaskNode();
      await edges.check(job);
      expect(job.attempts().filter((name) => name.startsWith('source'))).toEqual([
        'source0.0',
        'source0.1',
        'source1.0',
      ]);
      expect(job.attempts('SUCCEEDED')).not.toContain('sorter0.0');
    });

    test('lost output is written again, while its consumer waits', async () => {
      const cluster = await startCluster({ workers: 1, config: QUICK_LOSS });
      const edges = new Edges(yarn()).hold('sorter0.0 start').fail('sorter0.0 start');
      const job = await edges.start(onShoal(cluster));
      await Promise.all([edges.reached('sorter0.0 start'), job.finished('source')]);
      await loseAllData(cluster);
      edges.release('sorter0.0 start');
      await edges.check(job);
      expect(job.attempts('SUCCEEDED')).toEqual(
        expect.arrayContaining(['source0.1', 'source1.1', 'sorter0.1']),
      );
      expect(job.attempts('FAILED')).toEqual(['sorter0.0']);
    });

    test('a restarted application master reruns the recovered tasks whose output is lost', async () => {
      const cluster = await startCluster({ workers: 1, config: QUICK_LOSS });
      const edges = new Edges(yarn()).hold('sorter0.0 start');
      const job = await edges.start({
        ...onShoal(cluster),
        ...FLUSHING,
        'tez.dag.recovery.max.unflushed.events': 0,
      });
      await Promise.all([edges.reached('sorter0.0 start'), job.finished('source')]);
      await loseAllData(cluster);
      yarn().killAppMaster();
      edges.release('sorter0.0 start');
      await edges.check(job);
      expect(job.attempts('SUCCEEDED')).toEqual(expect.arrayContaining(['source0.1', 'source1.1']));
    });

    test('when Shoal goes between two stages, the sources run again on their own disks', async () => {
      const cluster = await startCluster({ workers: 1 });
      const edges = new Edges(yarn()).hold('sorter0.0 start').fail('sorter0.0 start');
      const job = await edges.start({ ...onShoal(cluster), 'shoal.rpc.timeout': '2s' });
      await Promise.all([edges.reached('sorter0.0 start'), job.finished('source')]);
      await cluster.master.kill();
      edges.release('sorter0.0 start');
      await edges.check(job);
      expect(job.attempts('KILLED')).toEqual(['source0.0', 'source1.0']);
      expect(job.counter('FALLBACKS_UNREACHABLE')).toEqual([3]);
    });

    test('a restarted application master keeps the tasks that had finished', async () => {
      const cluster = await startCluster({ workers: 1 });
      const edges = new Edges(yarn()).hold('sorter0.0 start');
      const job = await edges.start({
        ...onShoal(cluster),
        ...FLUSHING,
        'tez.dag.recovery.max.unflushed.events': 0,
      });
      await Promise.all([edges.reached('sorter0.0 start'), job.finished('source')]);
      yarn().killAppMaster();
      edges.release('sorter0.0 start');
      await edges.check(job);
      expect(job.appMasterLog).toContain('_02_000001');
      expect(job.attempts().filter((name) => name.startsWith('source'))).toEqual(['source0.0', 'source1.0']);
      await emptied(cluster);
    });

    test('an output past the quota stays on its node, and is read with one in Shoal', async () => {
      const cluster = await startCluster({ workers: 1, config: { 'quota.application.bytes': '6m' } });
      const edges = new Edges(yarn()).hold('source1.0 end');
      const job = await edges.start({ ...onShoal(cluster), 'shoal.compression.codec': 'none' });
      await job.logged(/TASK_FINISHED\]: vertexName=source/);
      edges.release('source1.0 end');
      await edges.check(job);
      expect(job.attempts()).toEqual(FIRST_ATTEMPTS);
      expect(job.counter('FALLBACKS_OVER_LIMIT')).toEqual([2]);
      expect(job.counter('OUTPUTS_IN_SHOAL')).toEqual([1]);
    });

    test('a DAG falls back when the master is unreachable at its start', async () => {
      const edges = new Edges(yarn());
      const job = await edges.start(NO_MASTER);
      await edges.check(job);
      expect(job.appMasterLog).toContain(
        "falls back to Tez's own shuffle. Shoal cannot serve this job (unreachable)",
      );
    });

    test('a DAG that must not fall back fails before any task, with the cause in the first line', async () => {
      const job = await new Edges(yarn()).start({ ...NO_MASTER, 'shoal.fallback.policy': 'never' });
      expect(await job.failed()).toMatch(/^Shoal cannot serve this job \(unreachable\): .*127\.0\.0\.1:9/);
      expect(job.attempts()).toEqual([]);
    });

    test('with a token and mutual TLS, no log shows a secret', async () => {
      const edges = new Edges(yarn());
      const authority = new Authority(edges.folder);
      const { cluster, secret } = await startSecure({
        workers: 1,
        config: { ...authority.issue('daemon'), 'tls.mutual': true },
      });
      const [token, file] = [secret.token('alice'), join(edges.folder, 'token')];
      writeFileSync(file, token);
      const job = await edges.start({
        ...onShoal(cluster),
        ...tlsSettings(authority),
        'shoal.auth.token.file': file,
      });
      await edges.check(job);
      expect(job.counter('OUTPUTS_IN_SHOAL')).toEqual([3]);
      const shown = job.output + job.records;
      expect([shown.includes(token), CREDENTIAL.test(shown)]).toEqual([false, false]);
    });
  });
});
