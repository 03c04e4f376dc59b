import { pino } from 'pino';
import { Registry } from 'prom-client';
import { expect, it } from 'vitest';
import { Meter } from '#common/metrics';
import { directories } from '#common/settings/directories';
import { LiveSettings } from '#common/settings/live';
import { defaultSettings } from '#common/settings/load';
import { diskOf } from '../../../../test/simulator/world/disk.ts';
import { Volume } from '../../../../test/simulator/world/volume.ts';
import { Process, World } from '../../../../test/simulator/world/world.ts';
import { workerMetrics } from '../../src/metrics.ts';
import { Attempts } from '../../src/storage/copies/attempts.ts';
import { IndexMemory } from '../../src/storage/index/index-memory.ts';
import { lockDirectories } from '../../src/storage/medium/lock-directories.ts';
import { Store } from '../../src/storage/store.ts';
import { storageOptions } from '../../src/threads/storage-options.ts';

/** Gives a test's body, with a store on each of /a and /b. Linux says nothing of them, and each write takes a second. */
function onStores(list: string, story: (stores: Store[], world: World) => Promise<void> | void) {
  const world = new World(1);
  return () =>
    world.run(async () => {
      const process = new Process(world, 'worker');
      const volumes = ['/a', '/b'].map((base) => Object.assign(new Volume(base), { writeDelayMs: 1000 }));
      const settings = defaultSettings({
        'worker.base.dirs': directories.parse(list),
        'worker.flush.queue.capacity': 1,
        'worker.state.dir': '/state',
      });
      const log = pino({ level: 'silent' });
      const parts = {
        disk: diskOf(process, new Volume('/'), volumes),
        clock: process.clock,
        random: world.dice,
      };
      const options = {
        ...parts,
        ...storageOptions(settings, new LiveSettings(settings, log)),
        metrics: workerMetrics(
          new Meter({ ...parts, registry: new Registry(), prefix: 'test', sampleRate: 1 }),
        ),
        indexMemory: new IndexMemory(2 ** 20),
        attemptsOf: () => new Attempts(),
      };
      const stores = (await lockDirectories(settings, { ...parts, log })).map(
        (directory) => new Store(directory, options, { healthChanged() {}, loaded() {} }),
      );
      for (const { health } of stores) await health.check();
      await story(stores, world);
    });
}

it.each([
  ['/a,/b', ['', '']],
  ['/a:disktype=SSD,/b', ['ssd', 'hdd']],
  ['/a:disktype=MEMORY,/b', ['memory', '']],
])('%s are of the kinds %j', (list, kinds) =>
  onStores(list, (stores) => expect(stores.map((store) => store.report().kind)).toEqual(kinds))(),
);

it(
  'flushthread sets how many writes one directory has under way',
  onStores('/a:flushthread=6,/b', async (stores, world) => {
    const seconds = [];
    for (const { medium } of stores) {
      const began = world.now;
      await Promise.all([1, 2, 3, 4, 5, 6].map((shuffle) => medium.append(String(shuffle), [Buffer.of(1)])));
      seconds.push(Math.round((world.now - began) / 1000));
    }
    expect(seconds).toEqual([1, 3]);
  }),
);
