import { expect, test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { shoal } from '../support/command.ts';

const WATERMARK = 'rss.disk.space.safe.watermark.size';

async function administered() {
  const cluster = await startCluster({ workers: 1 });
  return (...args: string[]) => shoal(cluster.directory, [...args, '--master', cluster.address]);
}

test('a size with no unit is shown as it was understood, and a duration with none is refused', async () => {
  const command = await administered();
  const lastLine = async (key: string, value: string) =>
    (await command('set', key, value)).stdout.trim().split('\n').at(-1);
  expect(await lastLine(WATERMARK, '0.5')).toBe('0.5 has no unit, and was taken as 512MiB.');
  expect(await lastLine('rss.worker.repair.rate', '512')).toBe('512 has no unit, and was taken as 512B.');
  expect(await lastLine('rss.worker.repair.rate', '512m')).toMatch(/ 512m +live/);
  expect(await lastLine('rss.limit.callsPerSecond', '5000')).toMatch(/ 5000 +live/);
  expect(await command('set', 'rss.worker.timeout', '120')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('a duration with a unit'),
  });
});

test('a watermark that no disk can meet is refused, and changes nothing', async () => {
  const command = await administered();
  expect(await command('set', WATERMARK, '1m')).toMatchObject({ code: 0 });
  expect(await command('set', WATERMARK, '1048576')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /that is 1024TiB, since a bare number is GiB, and the largest disk holds \d/,
    ),
  });
  expect((await command('list', 'settings', '--search', 'watermark')).stdout).toMatch(/ 1m +live/);
});
