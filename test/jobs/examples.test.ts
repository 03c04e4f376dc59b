import { rmSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import { connect } from 'shoal';
import { describe, expect, it } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { makePipe, startJob } from './job.ts';

const sortedLines = (text: string): string[] => text.split('\n').filter(Boolean).sort();

describe('the word-count example', () => {
  it('runs only the unfinished maps after its coordinator is killed halfway', async () => {
    const { address } = await startCluster();
    const cwd = temporaryFolder();
    writeFileSync(join(cwd, 'a'), 'The cat and the hat.\r\n'.repeat(1000));
    writeFileSync(join(cwd, 'b'), 'A cat');
    for (const name of ['c', 'd']) makePipe(join(cwd, name));
    const args = ['--master', address, '--job', 'restarted', 'a', 'b', 'c', 'd'];

    const first = startJob('examples/word-count/coordinator.js', args, { cwd });
    await using app = await connect({ master: address, name: 'word-count', id: 'restarted' });
    await using shuffle = await app.createShuffle({ name: 'words', maps: 4, partitions: 4 });
    await expect.poll(async () => (await shuffle.status()).pending).toEqual([2, 3]);
    first.signalGroup('SIGKILL');
    expect(await first.ended).toMatchObject({ signal: 'SIGKILL', stdout: '' });

    // The finished maps could not run again now.
    for (const name of ['a', 'b', 'c', 'd']) rmSync(join(cwd, name));
    writeFileSync(join(cwd, 'c'), 'hat, HAT\n');
    writeFileSync(join(cwd, 'd'), '');
    const second = await startJob('examples/word-count/coordinator.js', args, { cwd }).ended;
    expect(second).toMatchObject({ code: 0, stderr: '2 of 4 maps to run\n' });
    expect(sortedLines(second.stdout)).toEqual(['a\t1', 'and\t1000', 'cat\t1001', 'hat\t1002', 'the\t2000']);
  });
});

describe('the join example', () => {
  it('runs again only the maps whose one copy was on a killed worker', async () => {
    const cluster = await startCluster({ workers: 1, config: { 'rss.worker.timeout': '3s' } });
    const cwd = temporaryFolder();
    const keys = Array.from({ length: 200 }, (_, key) => key);
    writeFileSync(join(cwd, 'even'), keys.map((key) => `${2 * key}\tname ${2 * key}\n`).join(''));
    writeFileSync(join(cwd, 'odd'), keys.map((key) => `${2 * key + 1}\tname ${2 * key + 1}\n`).join(''));
    makePipe(join(cwd, 'orders'));
    const args = ['--master', cluster.address, '--left', 'even', '--left', 'odd', '--right', 'orders'];
    const job = startJob('examples/join/coordinator.js', args, {
      cwd,
      env: { RSS_PUSH_DATA_REPLICATE: 'false' },
    });

    // The pipe opens once the left table is committed, all of it on the first worker.
    const orders = await open(join(cwd, 'orders'), 'w');
    await cluster.startWorker();
    await cluster.workers[0]!.kill();
    await orders.writeFile(`${keys.map((key) => `${key}\tfirst\n${key}\tsecond\n`).join('')}999\tno match\n`);
    await orders.close();

    const { code, stdout, stderr } = await job.ended;
    expect(stderr.replace(/shuffle \S+/, 'shuffle ID').split('\n')).toEqual([
      'mapped even',
      'mapped odd',
      'mapped orders',
      'DATA_LOST: shuffle ID has lost the output of maps 0, 1: run those maps again',
      'mapped even',
      'mapped odd',
      '',
    ]);
    expect(code).toBe(0);
    const expected = keys.flatMap((key) => [`${key}\tname ${key}\tfirst`, `${key}\tname ${key}\tsecond`]);
    expect(sortedLines(stdout)).toEqual(expected.sort());
  });
});
