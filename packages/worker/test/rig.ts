import { pino } from 'pino';
import { Registry } from 'prom-client';
import { Meter } from '#common/metrics';
import { ATTEMPT_OFFSET, BATCH_HEADER_BYTES, readBatches } from '#common/protocol/batch';
import { type Settings } from '#common/settings/keys';
import { LiveSettings } from '#common/settings/live';
import { defaultSettings } from '#common/settings/load';
import { diskOf } from '../../../test/simulator/world/disk.ts';
import { Volume } from '../../../test/simulator/world/volume.ts';
import { Process, World } from '../../../test/simulator/world/world.ts';
import { packBatch } from '../../../test/wire/batches.ts';
import { asWhole } from '../src/fetch/chunk-forms.ts';
import { workerMetrics } from '../src/metrics.ts';
import { SectionReader } from '../src/push/push-checks.ts';
import { type Copy, Directory, EVERYTHING, type Plan, Storage } from '../src/storage/index.ts';
import { storageOptions } from '../src/threads/storage-options.ts';

const STORE = 'a'.repeat(16);
export const STATE = 'b'.repeat(16);
export const KEY = { shuffle: `${STATE}-1`, range: 0, epoch: 1, store: STORE };
export const PARTITIONS = { from: 0, to: 8 };

export const attemptOf = (map: number, retry = 0): string => `${retry}${map}`.padStart(32, '0');

/** Each batch's record names its map, partition and number. */
export function batchOf(map: number, partition: number, number = 0, attempt = attemptOf(map)): Buffer {
  const raw = Buffer.from(`${map}/${partition}/${number}`.padEnd(52));
  return packBatch({ attempt, map, partition, number, records: 1, flags: 0, raw });
}

export function namesIn(bytes: Buffer): string[] {
  return readBatches(bytes).batches.map(({ map, partition, number }) => `${map}/${partition}/${number}`);
}

/** Starts a storage core on one simulated disk, with a pool of 16 KiB and one open copy. */
async function start(world: World, volume: Volume, own: Partial<Settings>) {
  const process = new Process(world, 'worker');
  const { clock } = process;
  const disk = diskOf(process, new Volume('/'), [volume]);
  const settings = {
    ...defaultSettings(),
    'worker.flush.queue.capacity': 16,
    'worker.flush.buffer.size': 1024,
    ...own,
  };
  const meter = new Meter({
    registry: new Registry(),
    prefix: 'test',
    clock,
    random: world.dice,
    sampleRate: 1,
  });
  const metrics = workerMetrics(meter);
  const identity = { format: 1, cluster: 'default', store: STORE, worker: STORE };
  const live = new LiveSettings(settings, pino({ level: 'silent' }));
  const storage = new Storage(
    [new Directory(disk, { base: volume.base, identity, mount: '/', sharers: 1 })],
    { ...storageOptions(settings, live), disk, clock, random: world.dice, meter, metrics },
    { healthChanged() {}, loaded() {}, tierChanged() {} },
  );
  await storage.start();
  const copy = storage.assign(KEY, PARTITIONS, { peer: null, second: false });

  const append = async (batches: Buffer[], to: Copy = copy): Promise<void> => {
    const bytes = Buffer.concat(batches);
    const reservation = (await storage.reserve(to, { sizeBytes: bytes.length, replica: false }, 1000))!;
    reservation.bytes.set(bytes);
    const id = bytes.subarray(ATTEMPT_OFFSET, BATCH_HEADER_BYTES);
    const checked = new SectionReader().read(to, id, reservation.bytes, undefined, 0)!;
    storage.append(to, checked, to.streams.lengthOf(to.attempts.find(id)), reservation);
    reservation.release();
  };
  const read = async (planned?: Plan): Promise<string[]> => {
    const plan = planned ?? (await storage.plan(copy, PARTITIONS, EVERYTHING));
    const bytes = Buffer.alloc(plan.totalBytes());
    await storage.read(copy, plan, bytes);
    return namesIn(asWhole(copy, plan, bytes, Buffer.alloc(plan.wholeBytes())));
  };
  const report = () => storage.reports()[0]!;
  return { world, volume, process, clock, metrics, storage, copy, append, read, report };
}

export type Rig = Awaited<ReturnType<typeof start>>;

/** Gives a test's body, which runs in virtual time. */
export function onStorage(
  story: (rig: Rig, restart: () => Promise<Rig>) => Promise<void> | void,
  settings: Partial<Settings> = {},
): () => Promise<void> {
  return () => {
    const [world, volume] = [new World(1), new Volume('/disk')];
    return world.run(async () => {
      const rig = await start(world, volume, settings);
      await story(rig, () => (rig.process.kill(), start(world, volume, settings)));
    });
  };
}
