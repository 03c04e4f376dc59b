import * as fs from 'node:fs';
import { open, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, beforeEach, describe, expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { descendantsOf, makePipe, startJob, type Job } from './job.ts';

const QUIET_SUCCESS = { code: 0, stdout: '', stderr: '' };

let cluster: ProcessCluster;
let cwd: string;
let scratch: string;

beforeAll(async () => {
  cluster = await ProcessCluster.start();
  return () => cluster.stop();
});
beforeEach(() => {
  cwd = temporaryFolder();
  scratch = temporaryFolder();
});

const at = (name: string): string => join(cwd, name);
const write = (name: string, text: string): void => fs.writeFileSync(at(name), text, 'latin1');
const read = (name: string): string => fs.readFileSync(at(name), 'latin1');
const shoal = (...args: string[]): Job => startJob('bin/shoal', args, { cwd, env: { TMPDIR: scratch } });
const sort = (...args: string[]): Job => shoal('sort', '--master', cluster.address, ...args);

/** In Latin-1, JavaScript's order of strings is the order of their bytes. */
function sorted(...texts: string[]): string {
  const lines = texts.filter(Boolean).flatMap((text) => text.replace(/\n$/, '').split('\n'));
  return `${lines.sort().join('\n')}\n`;
}

async function applications(): Promise<unknown[]> {
  const { stdout } = await shoal('status', '--json', '--master', cluster.address).ended;
  return (JSON.parse(stdout) as { applications: unknown[] }).applications;
}

describe('shoal sort', () => {
  it('sorts any bytes from several files over parallel tasks, and leaves nothing behind', async () => {
    const texts = [
      seededBytes(1)(4 * 2 ** 20).toString('latin1'),
      '',
      'b\r\na\r\n\n\na\0\na\na\tb\nno final newline',
      `${'x'.repeat(3 * 2 ** 20)}\n\xff\xfe`,
    ];
    for (const [index, text] of texts.entries()) write(`in${index}`, text);
    expect(await sort('in0', 'in1', 'in2', 'in3', '-o', 'out', '--tasks', '3').ended).toMatchObject(
      QUIET_SUCCESS,
    );
    expect(read('out') === sorted(...texts)).toBe(true);
    expect(fs.readdirSync(cwd)).toEqual(['in0', 'in1', 'in2', 'in3', 'out']);
    expect(fs.readdirSync(scratch)).toEqual([]);
    expect(await applications()).toEqual([]);
  });

  it('replaces a task process that is killed', async () => {
    const text = seededBytes(2)(3 * 2 ** 20).toString('latin1');
    write('in', text);
    const job = sort('in', '-o', 'out', '--tasks', '2');
    const tasks = (): number[] => descendantsOf(job.child.pid!, 'task-main');
    await expect.poll(() => tasks().length, { interval: 10 }).toBeGreaterThan(0);
    process.kill(tasks()[0]!, 'SIGKILL');
    expect(await job.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('killed by SIGKILL') });
    expect(read('out') === sorted(text)).toBe(true);
  });

  it('spills a partition that one repeated line makes too large for memory', async () => {
    const same = `${'m'.repeat(999)}\n`.repeat(20_000);
    write('in', `z\n${same}mn\n${same}a\n`);
    expect(await sort('in', '-o', 'out', '--memory', '16m').ended).toMatchObject(QUIET_SUCCESS);
    expect(read('out') === `a\n${same}${same}mn\nz\n`).toBe(true);
  });

  it('writes an empty file for empty input', async () => {
    write('in', '');
    write('out', 'old');
    expect(await sort('in', '-o', 'out').ended).toMatchObject(QUIET_SUCCESS);
    expect(read('out')).toBe('');
  });

  it('sorts a file onto itself through a link, and keeps the link and the mode', async () => {
    write('file', 'b\na');
    fs.chmodSync(at('file'), 0o640);
    fs.symlinkSync('file', at('link'));
    expect(await sort('file', '-o', 'link').ended).toMatchObject(QUIET_SUCCESS);
    expect(read('file')).toBe('a\nb\n');
    expect(fs.readlinkSync(at('link'))).toBe('file');
    expect(fs.statSync(at('file')).mode & 0o777).toBe(0o640);
  });

  it('reads standard input and a named pipe, and writes standard output', async () => {
    makePipe(at('pipe'));
    const job = sort('-', 'pipe', '-', '-o', '/dev/stdout');
    job.child.stdin.end('c\na');
    await writeFile(at('pipe'), 'd\nb');
    expect(await job.ended).toMatchObject({ ...QUIET_SUCCESS, stdout: 'a\nb\nc\nd\n' });
  });

  it('is a filter when it is given no file and no output, and keeps to --memory', async () => {
    const job = sort('--memory', '16m');
    job.child.stdin.end('b\na');
    expect(await job.ended).toMatchObject({ code: 0, stdout: 'a\nb\n', stderr: '' });
    expect((await sort('--memory', '8m', '--tasks', '2').ended).stderr).toContain(
      'at least 16m with --tasks 2',
    );
  });

  it('writes into a named pipe, and does not replace it', async () => {
    write('in', 'b\na\n');
    makePipe(at('pipe'));
    const job = sort('in', '-o', 'pipe');
    expect(await readFile(at('pipe'), 'utf8')).toBe('a\nb\n');
    expect(await job.ended).toMatchObject(QUIET_SUCCESS);
    expect(fs.statSync(at('pipe')).isFIFO()).toBe(true);
  });

  it('refuses a line past the limit of a record, and keeps the old output', async () => {
    write('in', 'short\n');
    fs.truncateSync(at('in'), 'short\n'.length + 256 * 2 ** 20 + 1);
    write('out', 'old');
    expect(await sort('in', '-o', 'out').ended).toMatchObject({
      code: 1,
      stderr: 'shoal: the line at byte 6 of in is longer than 256 MiB, the limit of a record\n',
    });
    expect(read('out')).toBe('old');
    expect(fs.readdirSync(cwd)).toEqual(['in', 'out']);
    expect(await applications()).toEqual([]);
  });

  it.each([
    ['in missing -o out', 'cannot read missing: no such file or directory'],
    ['. -o out', 'cannot read .: it is a directory'],
    ['in -o missing/out', 'cannot write missing/out: no such file or directory'],
    ['in -o .', 'cannot write .: it is a directory'],
    ['in -o out --set rss.push.memory=lots', 'rss.push.memory is "lots"'],
  ])('refuses %s in one line', async (args, message) => {
    write('in', 'a\n');
    const { code, stderr } = await sort(...args.split(' ')).ended;
    expect([code, ...stderr.split('\n')]).toEqual([1, expect.stringContaining(message), '']);
    expect([...fs.readdirSync(cwd), ...fs.readdirSync(scratch)]).toEqual(['in']);
  });
});

describe('shoal sort without --master', () => {
  it('starts a cluster and removes it', async () => {
    write('in', 'b\na\n');
    expect(await shoal('sort', 'in', '-o', 'out').ended).toMatchObject(QUIET_SUCCESS);
    expect(read('out')).toBe('a\nb\n');
    expect(fs.readdirSync(scratch)).toEqual([]);
  });

  it('removes its cluster on Ctrl-C, and keeps the old output', async () => {
    write('in', 'b\na\n'.repeat(4_000_000));
    write('out', 'old');
    const job = shoal('sort', 'in', '-o', 'out');
    const hasWorker = (name: string): boolean => fs.existsSync(join(scratch, name, 'worker-0'));
    await expect.poll(() => fs.readdirSync(scratch).some(hasWorker)).toBe(true);
    job.signalGroup('SIGINT');
    expect(await job.ended).toMatchObject({ signal: 'SIGINT', stderr: '' });
    expect(read('out')).toBe('old');
    expect([...fs.readdirSync(cwd), ...fs.readdirSync(scratch)]).toEqual(['in', 'out']);
  });

  it('stops on SIGTERM while it waits for a pipe', async () => {
    makePipe(at('pipe'));
    const job = shoal('sort', 'pipe', '-o', 'out');
    const pipe = await open(at('pipe'), 'w');
    job.child.kill('SIGTERM');
    expect(await job.ended).toMatchObject({ signal: 'SIGTERM', stderr: '' });
    await pipe.close();
    expect([...fs.readdirSync(cwd), ...fs.readdirSync(scratch)]).toEqual(['pipe']);
  });
});
