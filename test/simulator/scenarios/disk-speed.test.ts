import { expect, test } from 'vitest';
import { commitMap, type Output } from '../job.ts';
import { LARGE, play } from './stage.ts';

test('a disk that has proved slow gets fewer locations, until that is long ago', () =>
  play(
    { workers: 3, maps: 1, partitions: 12, records: 0, settings: LARGE },
    async ({ cluster, world, client, application, shuffle }) => {
      for (const [index, { volumes }] of cluster.machines.entries())
        volumes[0]!.writeDelayMs = index ? 20 : 500;
      const onSlowDisk = async () => {
        const probe = await application.createShuffle({ maps: 1, partitions: 12 });
        const { layout } = await client.master.call('OpenShuffle', { shuffle: probe.handle.id });
        await probe.delete();
        return layout!.locations.filter(({ copies }) => copies[0]!.host === 'worker-0').length;
      };
      expect(await onSlowDisk()).toBe(4);

      const output: Output = Array.from({ length: 1200 }, (_, index) => [index % 12, Buffer.alloc(32_000)]);
      await commitMap(shuffle, 0, output);
      await shuffle.sync();
      await shuffle.delete();
      await world.sleep(2000);
      expect(await onSlowDisk()).toBe(1);

      await world.sleep(300_000);
      expect(await onSlowDisk()).toBe(4);
    },
    1,
  ));
