import { expect, test } from 'vitest';
import { writeAll } from '../job.ts';
import { ONE_COPY, play, type Stage } from './stage.ts';

const LOST_AFTER_MS = 170_000;

const riskOf = async ({ client }: Stage) =>
  (await client.master.call('ListShuffleStatuses', {})).shuffles[0]!.risk!;

const problems = async ({ client }: Stage) => (await client.master.call('GetOverview', {})).problems;

test('maps on a lost worker are named, but a worker that returns costs no rerun', () =>
  play({ maps: 3, settings: ONE_COPY }, async (stage) => {
    const { cluster, world, shuffle, commit, holders, check } = stage;
    for (const map of [0, 2]) await commit(map);
    await shuffle.sync();
    expect(await riskOf(stage)).toMatchObject({ state: 'unreplicated' });
    const [holder] = await holders();
    holder.process.kill();
    await world.sleep(10_000);
    expect(await riskOf(stage)).toMatchObject({
      state: 'unreadable',
      workers: [{ address: expect.stringContaining(holder.host) }],
    });
    await world.sleep(LOST_AFTER_MS);
    expect(await riskOf(stage)).toMatchObject({ state: 'lost', lostMaps: [0, 2] });
    await cluster.startWorker(holder);
    await commit(1);
    await check();
    expect(await riskOf(stage)).toMatchObject({ state: 'unreplicated' });
  }));

test('only the maps that need a lost worker are named, and their rerun ends the alarm', () =>
  play({ maps: 3, settings: ONE_COPY }, async (stage) => {
    const { client, world, shuffle, commit, holders } = stage;
    await commit(1);
    const [holder] = await holders();
    holder.process.kill();
    for (const map of [0, 2]) await commit(map);
    await world.sleep(LOST_AFTER_MS);
    expect(await riskOf(stage)).toMatchObject({ state: 'lost', lostMaps: [1] });
    const forget = () => client.master.call('ForgetWorker', { worker: holder.host });
    await expect(forget()).rejects.toThrow('holds the only copy');

    expect(await shuffle.verify()).toEqual([1]);
    await commit(1);
    await world.sleep(5000);
    expect(await riskOf(stage)).toMatchObject({ state: 'unreplicated' });
    expect((await problems(stage)).map(({ message }) => message)).toEqual([
      expect.stringContaining('Only one worker'),
    ]);
    await forget();
    await forget();
    expect((await client.master.call('ListWorkers', {})).total).toBe(1);
  }));

test("a lost worker's decommission says that it holds the only copy, and ends when its maps have run again", () =>
  play({ settings: ONE_COPY }, async ({ client, world, shuffle, commitAll, holders }) => {
    await commitAll();
    const [{ host: worker, process }] = await holders();
    process.kill();
    await world.sleep(LOST_AFTER_MS);
    const decommission = () => client.master.call('Decommission', { worker });
    expect((await decommission()).blockedBy).toContain('the only copy');
    await shuffle.verify();
    await commitAll();
    await world.sleep(5000);
    expect(await decommission()).toMatchObject({ done: true });
  }));

test("an engine's lost maps are counted, and a worker is forgotten only when lost, and then by force", () =>
  play({ maps: 3, settings: ONE_COPY }, async (stage) => {
    const { client, world, shuffle, holders } = stage;
    await client.master.call('ReportProgress', { shuffle: shuffle.handle.id, finishedMaps: 2 });
    const [{ host: worker, process }] = await holders();
    const forget = () => client.master.call('ForgetWorker', { worker, force: true });
    await expect(forget()).rejects.toThrow('is not lost');
    process.kill();
    await world.sleep(LOST_AFTER_MS);
    expect(await riskOf(stage)).toMatchObject({ state: 'lost', lostMaps: [], lostMapCount: 2 });
    await forget();
    expect(await riskOf(stage)).toMatchObject({
      summary: "lost: at least 2 of its engine's maps must run again",
    });
  }));

test.each([
  ['is not safe once its data is on lost workers', 'unreadable'],
  ['has lost nothing if it had pushed nothing', 'safe'],
])('a shuffle with no commit and no report of progress %s', (_, state) =>
  play({ records: 600 }, async (stage) => {
    const { world, shuffle, outputs, holders } = stage;
    if (state === 'unreadable') await writeAll(shuffle.writer(0), outputs[0]!);
    await world.sleep(5000);
    for (const { process } of await holders()) process.kill();
    await world.sleep(LOST_AFTER_MS);
    expect(await riskOf(stage)).toMatchObject({ state });
  }),
);

test("a repair's progress shows, and a lost worker whose data is healed is no alarm", () =>
  play(
    { workers: 3, partitions: 12, records: 400, settings: { 'worker.repair.rate': 10_000 } },
    async (stage) => {
      const { world, commitAll, holders } = stage;
      await commitAll();
      (await holders())[0].process.kill();
      await world.sleep(119_000);
      const { state, repairsLeft } = await riskOf(stage);
      expect(state).toBe('one-copy');
      const done = new Set<number>();
      for (let risk = await riskOf(stage); risk.state !== 'safe'; risk = await riskOf(stage)) {
        expect(risk.repairsDone + risk.repairsLeft).toBe(repairsLeft);
        done.add(risk.repairsDone);
        await world.sleep(50);
      }
      expect(done.size).toBeGreaterThan(1);
      expect(await problems(stage)).toEqual([]);
    },
  ));

test('data in the object store is safe, but unreadable while no worker serves it', () =>
  play({ tier: true, workers: 1, settings: ONE_COPY }, async (stage) => {
    const { cluster, client, world, commitAll } = stage;
    await commitAll();
    await cluster.drainWorker(cluster.machines[0]!, 'FOR_GOOD');
    expect(await riskOf(stage)).toMatchObject({
      summary: 'unreadable until a worker serves the object store',
    });
    await cluster.addWorker();
    await world.sleep(3000);
    const { risks, remoteBytes } = await client.master.call('GetOverview', {});
    expect(risks).toMatchObject({ worst: 'safe', safe: 1 });
    expect(remoteBytes).toBeGreaterThan(0);
  }));

test('the disk total does not fall while a worker is unreachable, and is blind with none', () =>
  play({}, async ({ cluster, client, world, shuffle, commitAll }) => {
    const sampled = async () => {
      await world.sleep(10_000);
      return (await client.master.call('GetOverview', {})).now!;
    };
    await commitAll();
    await shuffle.sync();
    const { storedBytes } = await sampled();
    expect(storedBytes).toBeGreaterThan(0);
    cluster.machines[0]!.process.kill();
    expect(await sampled()).toMatchObject({ storedBytes, blind: false });
    cluster.machines[1]!.process.kill();
    expect(await sampled()).toMatchObject({ blind: true });
  }));
