import { expect, test } from 'vitest';
import { connect } from '#client/index';
import { httpGet, startCluster } from '../support/cluster.ts';
import { run } from '../support/command.ts';

test('promtool accepts the metrics of both daemons after a shuffle', async () => {
  const cluster = await startCluster({ workers: 2 });
  await using app = await connect({ master: cluster.address, name: 'metrics' });
  await using shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
  const writer = shuffle.writer(0);
  writer.write(0, new Uint8Array(1000));
  await writer.commit();
  await shuffle.sync();
  for await (const batch of shuffle.read(0)) expect(batch).toHaveLength(1);

  for (const daemon of [cluster.master, ...cluster.workers]) {
    const { body } = await httpGet(daemon, '/metrics');
    expect(body).toMatch(/^shoal_(?!build_info)/m);
    expect(await run('promtool', ['check', 'metrics'], { input: body })).toEqual({
      code: 0,
      stdout: '',
      stderr: '',
    });
  }
});
