import { mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { codecs, connect, keyValue, openShuffle, toReadable } from 'shoal';
import { describe, expect, it } from 'vitest';
import { eventsOf } from '../../examples/windowed-count/events.js';
import { startCluster } from '../support/cluster.ts';
import { ROOT, run } from '../support/command.ts';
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

describe('the windowed-count example', () => {
  it('stays exact when a producer, a consumer and a worker are killed', async () => {
    const cluster = await startCluster();
    const startedAt = Date.now();
    const job = startJob('examples/windowed-count/coordinator.js', ['--master', cluster.address], {
      cwd: temporaryFolder(),
    });
    let [printed, said] = ['', ''];
    job.child.stdout.on('data', (text: string) => (printed += text));
    job.child.stderr.on('data', (text: string) => (said += text));
    // It waits for a window that has not begun yet, however far behind the job is.
    const goesOn = () => {
      const window = Math.ceil((Date.now() - startedAt) / 500);
      return expect.poll(() => printed, { timeout: 60_000 }).toContain(`"window":${window},`);
    };
    await goesOn();
    for (const role of ['producer', 'consumer']) {
      const pid = Number(new RegExp(`${role} 1 is process (\\d+)`).exec(said)![1]);
      // Frozen, it is sure to die with a window unfinished.
      process.kill(pid, 'SIGSTOP');
      await sleep(700);
      process.kill(pid, 'SIGKILL');
    }
    await goesOn();
    await cluster.workers[0]!.kill();
    await goesOn();

    expect(said.match(/ is process /g), said).toHaveLength(6);
    const lines = printed.split('\n').slice(0, -1);
    const expected = lines.map((_, window) => {
      const counts: Record<string, number> = {};
      for (const source of [0, 1])
        for (const key of eventsOf(source, window)) counts[key] = (counts[key] ?? 0) + 1;
      return { window, counts };
    });
    expect(lines.map((line): unknown => JSON.parse(line))).toEqual(expected);
  }, 180_000);
});

it('shuffles Arrow batches in the arrow example', async () => {
  expect(await startJob('examples/arrow/shuffle.js', [], { cwd: temporaryFolder() }).ended).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^(\w+: 10000 rows, \d+ kg\n){3}$/) as unknown,
  });
});

it.each([
  ['lz4', []],
  ['zstd', ['@bokuweb/zstd-wasm']],
])('runs a bundled task on a shuffle in %s, with only the binary modules beside it', async (codec, more) => {
  const { address } = await startCluster();
  await using app = await connect({
    master: address,
    name: 'bundled',
    config: { 'compression.codec': codec },
  });
  const { handle } = await app.createShuffle({ maps: 1, partitions: 1 });
  const cwd = temporaryFolder();
  const external = ['@node-rs/crc32', 'lz4-napi', ...more];
  await build({
    entryPoints: [join(ROOT, 'examples/serverless/handler.js')],
    outfile: join(cwd, 'handler.cjs'),
    bundle: true,
    platform: 'node',
    external,
  });
  for (const name of external) {
    mkdirSync(dirname(join(cwd, 'node_modules', name)), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), join(cwd, 'node_modules', name));
  }
  const call = `require('./handler.cjs').handler(${JSON.stringify({ handle, map: 0, words: ['b', 'a', 'b'] })}).then(console.log)`;
  expect(await run(process.execPath, ['--eval', call], { cwd })).toEqual({
    code: 0,
    stdout: '{ won: true }\n',
    stderr: '',
  });
  await using shuffle = await openShuffle(handle);
  const counts = toReadable(keyValue(shuffle, { key: codecs.utf8, value: codecs.json }).sorted(0));
  expect(await counts.toArray()).toEqual([
    ['a', 1],
    ['b', 2],
  ]);
});
