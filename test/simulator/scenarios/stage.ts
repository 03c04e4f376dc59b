import { FRAME_PREFIX_BYTES, FrameType } from '#common/data/frame';
import { decode, type Push } from '#common/protocol/messages';
import type { Settings } from '#common/settings/keys';
import { Cluster, type Machine, type Site } from '../cluster.ts';
import { commitMap, makeOutput, readAndCheck } from '../job.ts';
import { Bucket } from '../world/bucket.ts';
import type { End } from '../world/wires.ts';

export interface Cast {
  readonly workers?: number | Site[];
  readonly directories?: number;
  readonly maps?: number;
  readonly partitions?: number;
  readonly records?: number;
  readonly settings?: Partial<Settings>;
  readonly tier?: boolean;
}

export const ONE_COPY = { 'push.data.replicate': false };

/** Pools of 4 MiB, which a small disk cannot take all at once, and whose flushes are large enough to be measured. */
export const LARGE = {
  ...ONE_COPY,
  'compression.codec': 'none' as const,
  'push.data.buffer.size': 65_536,
  'worker.flush.buffer.size': 262_144,
  'worker.fetch.chunk.size': 2 * 2 ** 20,
};

async function setStage(cluster: Cluster, cast: Cast) {
  const { workers = 2, directories, maps = 2, partitions = 1, records = 40 } = cast;
  const { world } = cluster;
  const bucket = new Bucket();
  if (cast.tier) cluster.bucket = bucket;
  await cluster.start(workers, directories);
  const client = cluster.client();
  const application = await client.connect();
  const shuffle = await application.createShuffle({ maps, partitions });
  const outputs = Array.from({ length: maps }, () => makeOutput(world.dice, partitions, records));
  const locations = async () =>
    (await cluster.client('observer').master.call('OpenShuffle', { shuffle: shuffle.handle.id })).layout!
      .locations;
  return {
    cluster,
    bucket,
    world,
    client,
    application,
    shuffle,
    outputs,
    locations,
    commit: (map: number) => commitMap(shuffle, map, outputs[map]!),
    commitAll: () => Promise.all(outputs.map((output, map) => commitMap(shuffle, map, output))),
    check: (plan?: Parameters<typeof readAndCheck>[2]) => readAndCheck(shuffle, outputs, plan),
    /** The machines with the copies of the first range's newest location, first copy first. */
    holders: async () => {
      const { copies } = (await locations()).filter(({ range }) => range === 0).at(-1)!;
      return copies.map(({ host }) => cluster.machines.find((one) => one.host === host)) as [
        Machine,
        Machine,
      ];
    },
    /** The master's events that match. */
    events: async (pattern: RegExp) => {
      const { events } = await cluster.client('observer').master.call('ListEvents', {});
      return events.map(({ message }) => message).filter((message) => pattern.test(message));
    },
    /** Gives the maps that are lost once every worker that has gone is given up. */
    lostMaps: () => world.sleep(160_000).then(() => shuffle.verify()),
    /** In virtual time, which is exact. */
    timed: async (work: () => Promise<unknown>) => {
      const started = world.now;
      await work();
      return world.now - started;
    },
    metric: async ({ registry }: Machine, name: string, labels = {}) => {
      const { values } = await registry.getSingleMetric(`shoal_worker_${name}`)!.get();
      const matching = values.filter((one) =>
        Object.entries(labels).every(([key, value]) => one.labels[key] === value),
      );
      return matching.reduce((total, { value }) => total + value, 0);
    },
    /** Calls back with each push that a client sends. */
    onPush: (action: (push: Push, from: End) => void) => {
      cluster.data.tap = (frame, from) => {
        if (frame.readUInt32LE(0) !== FrameType.push) return;
        action(
          decode('Push', frame.subarray(FRAME_PREFIX_BYTES, FRAME_PREFIX_BYTES + frame.readUInt32LE(8))),
          from,
        );
      };
    },
  };
}

export type Stage = Awaited<ReturnType<typeof setStage>>;

/** Plays a scenario under a few seeds, with the default timeouts unless it sets others. */
export async function play(cast: Cast, scenario: (stage: Stage) => Promise<void>, seeds = 2) {
  for (let seed = 0; seed < seeds; seed++) {
    const cluster = new Cluster(seed, cast.settings);
    try {
      await cluster.world.run(async () => scenario(await setStage(cluster, cast)), 10 * 3600_000);
    } catch (error) {
      console.error(`seed ${seed}\n${cluster.log.slice(-30).join('\n')}`);
      throw error;
    }
  }
}
