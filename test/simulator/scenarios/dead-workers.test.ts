import { describe, expect, test } from 'vitest';
import type { Cluster, Machine } from '../cluster.ts';
import { commitMap, readAndCheck, writeAll } from '../job.ts';
import { ONE_COPY, play } from './stage.ts';

const FAULTS: [name: string, limitMs: number, inject: (cluster: Cluster, machine: Machine) => unknown][] = [
  ['killed', 2000, (_, { process }) => process.kill()],
  ['frozen', 15_000, (_, { process }) => process.freeze()],
  ['cut off', 15_000, ({ wires }, { host }) => wires.cut(host)],
  ['cut from the client alone', 15_000, ({ wires }, { host }) => wires.cut(host, 'client')],
];

describe.each(FAULTS)('a worker that is %s costs under %i ms, and no rerun', (_, limitMs, inject) => {
  const cases = [2, 3].flatMap((workers) => [0, 1].map((copy) => ({ workers, copy })));
  const cast = (workers: number) => ({
    workers,
    partitions: 12,
    records: 120,
    settings: { 'worker.timeout': 3600_000 },
  });

  test.each(cases)('during a push, as copy $copy of $workers workers', ({ workers, copy }) =>
    play(cast(workers), async ({ cluster, shuffle, outputs, holders, timed, commit, check }) => {
      await commit(0);
      const writer = shuffle.writer(1);
      await writeAll(writer, outputs[1]!.slice(0, 60));
      inject(cluster, (await holders())[copy]!);
      const rest = () => writeAll(writer, outputs[1]!.slice(60)).then(() => writer.commit());
      expect(await timed(() => rest().then(() => check()))).toBeLessThan(limitMs);
    }),
  );

  test.each(cases)('during a commit, as copy $copy of $workers workers', ({ workers, copy }) =>
    play(cast(workers), async ({ cluster, shuffle, outputs, world, holders, timed, commit, check }) => {
      await commit(0);
      const victim = (await holders())[copy]!;
      const writer = shuffle.writer(1);
      await writeAll(writer, outputs[1]!);
      world.after(world.dice.fraction() * 6, () => inject(cluster, victim));
      expect(await timed(() => writer.commit())).toBeLessThan(limitMs);
      await check();
    }),
  );

  test.each(cases)('during a read, as copy $copy of $workers workers', ({ workers, copy }) =>
    play(cast(workers), async ({ cluster, holders, timed, commitAll, check }) => {
      await commitAll();
      const victim = (await holders())[copy]!;
      let batches = 0;
      const pause = () => void (++batches === 2 && inject(cluster, victim));
      expect(await timed(() => check({ pause }))).toBeLessThan(limitMs);
    }),
  );
});

test('a second silent worker costs under 15 s while the first, now well, is still avoided', () =>
  play({ partitions: 12, records: 120 }, async ({ cluster, world, timed, commitAll, check }) => {
    await commitAll();
    for (const { process } of cluster.machines) {
      process.freeze();
      expect(await timed(check)).toBeLessThan(15_000);
      process.thaw();
      await world.sleep(1000);
    }
  }));

test('one dead worker under 1,000 writers makes one new location per range', () =>
  play(
    { workers: 3, maps: 1000, partitions: 4, records: 1, settings: { 'worker.flush.queue.capacity': 256 } },
    async ({ cluster, shuffle, outputs, locations, holders, check }) => {
      const clients = Array.from({ length: 100 }, (_, index) => cluster.client(`client-${index}`));
      const opened = await Promise.all(clients.map((client) => client.open(shuffle.handle)));
      const [victim] = await holders();
      const hit = (await locations()).filter(({ copies }) => copies.some(({ host }) => host === victim.host));
      victim.process.kill();
      await Promise.all(outputs.map((output, map) => commitMap(opened[map % 100]!, map, output)));

      const added = (await locations()).filter(({ epoch }) => epoch > 1);
      expect(added.map(({ range, epoch }) => [range, epoch])).toEqual(hit.map(({ range }) => [range, 2]));
      await check();
    },
    1,
  ));

test('a link that is cut between two workers makes their writers move on', () =>
  play({ workers: 3 }, async ({ cluster, holders, timed, commitAll, check }) => {
    const [first, second] = await holders();
    cluster.wires.cut(first.host, second.host);
    expect(await timed(commitAll)).toBeLessThan(15_000);
    await check();
  }));

test('while the master is down, pushes and reads go on, and commits wait for it', () =>
  play(
    { maps: 2, partitions: 8, records: 200 },
    async ({ cluster, world, shuffle, outputs, commit, check }) => {
      await commit(0);
      const reading = check({ maps: { from: 0, to: 1 }, pause: () => void cluster.masterProcess.kill() });
      await world.until('the kill', () => !cluster.masterProcess.alive);
      const writer = shuffle.writer(1);
      await writeAll(writer, outputs[1]!);
      const committing = writer.commit();
      await world.sleep(45_000);
      await cluster.startMaster();
      expect(await committing).toEqual({ won: true });
      await reading;
      await check();
    },
  ));

test('a commit that timed out gives its real outcome when repeated', () =>
  play({ maps: 1 }, async ({ cluster, shuffle, outputs, commit }) => {
    const writer = shuffle.writer(0);
    await writeAll(writer, outputs[0]!);
    let heal = () => {};
    cluster.control.onCall = (method) =>
      void (method === 'Commit' && (heal = cluster.wires.cut('client', 'master')));
    await expect(writer.commit()).rejects.toMatchObject({ code: 'UNAVAILABLE', retryable: true });
    cluster.control.onCall = undefined;
    heal();
    expect(await commit(0)).toEqual({ won: false });
    expect(await writer.commit()).toEqual({ won: true });
  }));

test('a master that was frozen for longer than every timeout expires nothing', () =>
  play({}, async ({ cluster, world, commitAll, check }) => {
    await commitAll();
    cluster.masterProcess.freeze();
    await world.sleep(400_000);
    cluster.masterProcess.thaw();
    await check();
    expect(cluster.log.filter((line) => /expired|worker lost/.test(line))).toEqual([]);
  }));

test('a master that was cut off until every worker was lost gives up no data when it is back', () =>
  play({ settings: { 'worker.timeout': 20_000 } }, async ({ cluster, world, shuffle, commitAll, check }) => {
    await commitAll();
    const [healMaster, ...healWorkers] = ['master', 'worker-0', 'worker-1'].map((host) =>
      cluster.wires.cut(host),
    );
    await world.sleep(40_000);
    healMaster!();
    world.after(5000, () => healWorkers.forEach((heal) => heal()));
    expect(await shuffle.verify()).toEqual([]);
    await check();
  }));

test('the only copy is waited for until its worker is lost, and then all its maps are named', () =>
  play({ maps: 3, settings: ONE_COPY }, async ({ world, shuffle, holders, commitAll, check }) => {
    await commitAll();
    (await holders())[0].process.kill();
    const started = world.now;
    await expect(check()).rejects.toMatchObject({ code: 'DATA_LOST', maps: [0, 1, 2] });
    expect(world.now - started).toBeGreaterThan(119_000);
    expect(world.now - started).toBeLessThan(125_000);
    expect((await shuffle.status()).pending).toEqual([0, 1, 2]);
    await commitAll();
    await check();
  }));

test('the only copy is read when its worker comes back in time', () =>
  play({ settings: ONE_COPY }, async ({ cluster, world, shuffle, outputs, holders, commitAll }) => {
    await commitAll();
    const [holder] = await holders();
    await cluster.stopWorker(holder);
    const reading = readAndCheck(shuffle, outputs);
    await world.sleep(110_000);
    await cluster.startWorker(holder);
    await reading;
    expect(await shuffle.verify()).toEqual([]);
  }));

test('a second copy is restored no faster than rss.worker.repair.rate', () =>
  play(
    { workers: 1, records: 200, settings: { 'worker.repair.rate': 10_000 } },
    async ({ cluster, world, metric, timed, commitAll, check }) => {
      await commitAll();
      const newcomer = await cluster.addWorker();
      const tookMs = await timed(() => world.until('the repair', () => cluster.healed()));
      const pulled = await metric(newcomer, 'pulled_bytes_total');
      expect(pulled).toBeGreaterThan(50_000);
      expect(tookMs).toBeGreaterThanOrEqual(pulled / 10);
      cluster.machines[0]!.process.kill();
      await check();
    },
  ));
