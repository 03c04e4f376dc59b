import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { codecs, connect, keyValue, openShuffle, toReadable } from 'shoal';
import { describe, expect, it } from 'vitest';
import { eventsOf } from '../../examples/windowed-count/events.js';
import { startCluster } from '../support/cluster.ts';
import { ROOT, run } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { startJob } from './job.ts';

it('counts words in the word-count example', async () => {
  const cwd = temporaryFolder();
  writeFileSync(join(cwd, 'a'), 'The cat and the hat.\r\n'.repeat(1000));
  writeFileSync(join(cwd, 'b'), 'A cat');
  expect(await startJob('examples/word-count/coordinator.js', ['a', 'b'], { cwd }).ended).toMatchObject({
    code: 0,
    stdout: 'a\t1\nand\t1000\ncat\t1001\nhat\t1000\nthe\t2000\n',
    stderr: '',
  });
});

it('joins two tables in the join example', async () => {
  const args = ['--left', 'customers.tsv', '--right', 'orders.tsv'];
  const cwd = join(ROOT, 'examples/join');
  expect(await startJob('examples/join/coordinator.js', args, { cwd }).ended).toMatchObject({
    code: 0,
    stdout: 'c1\tAda\tloom\nc2\tGrace\tcompiler\nc2\tGrace\tmoth trap\n',
    stderr: '',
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
