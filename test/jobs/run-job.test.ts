import * as fs from 'node:fs';
import { join } from 'node:path';
import { codecs, JobError, type JobOptions, runJob } from 'shoal';
import { beforeAll, beforeEach, describe, expect, expectTypeOf, it } from 'vitest';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { startCluster } from '../support/cluster.ts';
import { ROOT } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { descendantsOf, type Job, startJob } from './job.ts';

let master: string;
let cwd: string;
let scratch: string;

beforeAll(async () => {
  const cluster = await ProcessCluster.start();
  master = cluster.address;
  return () => cluster.stop();
});
beforeEach(() => {
  [cwd, scratch] = [temporaryFolder(), temporaryFolder()];
  fs.mkdirSync(at('node_modules'));
  fs.symlinkSync(ROOT, at('node_modules/shoal'));
});

const at = (name: string): string => join(cwd, name);
const write = (name: string, text: string | Buffer): void => fs.writeFileSync(at(name), text);
const read = (name: string): string => fs.readFileSync(at(name), 'utf8');
const appears = (name: string): Promise<void> => expect.poll(() => fs.existsSync(at(name))).toBe(true);
const leftovers = (): string[] => [
  ...fs.readdirSync(scratch),
  ...fs.readdirSync(cwd).filter((name) => name[0] === '.'),
];

function runFile(source: string, ...args: string[]): Job {
  write('job.mjs', source);
  return startJob(at('job.mjs'), args, { cwd, env: { TMPDIR: scratch } });
}

/** `first(name)` is true only once, in whichever process. `until(name)` waits for that file. */
function script(body: string): Job {
  return runFile(`import * as fs from 'node:fs';
    import { runJob, runOnce } from 'shoal';
    const master = '${master}';
    const first = (name) => !fs.existsSync(name) && (fs.writeFileSync(name, String(process.pid)), true);
    const until = async (name) => { while (!fs.existsSync(name)) await new Promise((go) => setTimeout(go, 20)); };
    const copy = { map: (line) => [[line, 1]], reduce: (line) => line };
    ${body}`);
}

/** Runs a job in this process, by default one that sorts lines. */
async function inProcess<K = string, V = number>(options: Partial<JobOptions<K, V>>): Promise<string> {
  const copy = { map: (line: string) => [[line, 1] as [K, V]], reduce: String };
  await runJob({ input: at('in'), output: at('out'), master, processes: 0, retries: 0, ...copy, ...options });
  return read('out');
}

const NUMBERS = Array.from({ length: 1000 }, (_, n) => `${n}\n`).join('');

describe('the manual', () => {
  const manual = fs.readFileSync(join(ROOT, 'docs/jobs.md'), 'utf8');
  const [count, totals] = Array.from(manual.matchAll(/```js\n(.*?)```/gs), (match) => match[1]!);

  it('counts words as written, and does not overwrite the result', async () => {
    write('a', `\uFEFF${'über den Fluß 語\r\n'.repeat(40_000)}`);
    write('empty', '');
    write('b', `${'den '.repeat(300_000)}\nEnde`);
    const expected = 'Ende\t1\nFluß\t40000\nden\t340000\nüber\t40000\n語\t40000\n';
    expect(await runFile(count!, 'a', 'empty', 'b').ended).toMatchObject({ code: 0, stdout: '', stderr: '' });
    expect(read('counts.tsv')).toBe(expected);
    expect(leftovers()).toEqual([]);

    const again = await runFile(count!, 'b').ended;
    expect(again).toMatchObject({ code: 1, stderr: expect.stringContaining('counts.tsv exists already') });
    expect(read('counts.tsv')).toBe(expected);
  });

  it('totals orders as written', async () => {
    write('orders.csv', 'customer,day,amount\n10,mon,1\n9,tue,2\n9,mon,3\n10,mon,4.5\n\n');
    expect(await runFile(totals!).ended).toMatchObject({ code: 0, stdout: '9,mon,3\n9,tue,2\n10,mon,5.5\n' });
  });
});

describe('task processes', () => {
  it('use closures, get each value in input order, and skip what has run once', async () => {
    const { stdout, ...outcome } = await script(`
      const salt = await runOnce(() => Math.random());
      await runOnce(() => fs.appendFileSync('in', 'name\\n' + ${JSON.stringify(NUMBERS)}));
      await runJob({ input: 'missing', ...copy }).catch((error) => { if (error.code !== 'INVALID_ARGUMENT') throw error; });
      await runJob({ input: 'in', output: 'groups', header: true, master, processes: 3,
        map: (line, { header }) => [[[header, salt, line % 12], line]],
        reduce: (key, lines) => [key[0], key[1] === salt, key[2], ...lines].join() });
      console.log('between');
      await runJob({ input: 'groups', master, map: async (line) => [[0, line]], reduce: (_, lines) => lines });
    `).ended;
    expect(outcome).toMatchObject({ code: 0, stderr: '' });
    const group = (key: number): number[] => [...Array(1000).keys()].filter((n) => n % 12 === key);
    const groups = Array.from({ length: 12 }, (_, key) => `name,true,${key},${group(key).join()}\n`);
    expect(stdout).toBe(`between\n${groups.join('')}`);
  });

  it("report a function's error with its stack, file and line", async () => {
    write('in', `${'1\r\n'.repeat(999)}{oops\r\n2\r\n`);
    const { code, stderr } = await script(`
      function parse(line) { return JSON.parse(line); }
      await runJob({ input: 'in', output: 'out', master, processes: 2, ...copy, map: (line) => [[parse(line), 1]] });
    `).ended;
    expect(code).toBe(1);
    expect(stderr).toMatch(
      /JobError: map failed at line 1000 of in: .*SyntaxError.*at parse \(\S+job\.mjs:8:/s,
    );
    expect([fs.existsSync(at('out')), ...leftovers()]).toEqual([false]);
  });

  it.each([
    ['const since = Date.now(); const isNew = (n) => n > since;', 'uses the variable since'],
    ["const isNew = Boolean; fs.writeFileSync('in', '2');", 'in has changed since the job began'],
    ["const isNew = Boolean; if (!first('lock')) process.exit(7);", 'did not get there'],
  ])('refuse a script that begins with %s', async (start, message) => {
    write('in', '1\n');
    const job = script(
      `${start} await runJob({ input: 'in', master, ...copy, map: (line) => [[isNew(line), 1]] });`,
    );
    expect(await job.ended).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
  });

  it('warn of a variable that they change, and print apart from the output', async () => {
    write('in', 'a\n');
    const job = script(`let seen = 0;
      await runJob({ input: 'in', master, ...copy, reduce: (line) => (console.log('seen', ++seen), line) });`);
    const stderr = expect.stringMatching(/^seen 1\n.*changes the variable seen/);
    expect(await job.ended).toMatchObject({ code: 0, stdout: 'a\n', stderr });
  });
});

describe('recovery', () => {
  it('counts each line once although tasks throw, and their processes are killed', async () => {
    write('in', NUMBERS);
    const { stderr, ...outcome } = await script(`
      await runJob({ input: 'in', master, processes: 2, combine: (a, b) => a + b,
        *map(line) {
          yield [Number(line), 1];
          if (line === '300' && first('threw')) throw new Error('not now');
          if (line === '800' && first('map died')) process.kill(process.pid, 'SIGKILL');
        },
        reduce(n, [count]) {
          if (n === 900 && first('reduce died')) process.kill(process.pid, 'SIGKILL');
          return Array(count).fill(String(n));
        } });`).ended;
    expect(outcome).toMatchObject({ code: 0, stdout: NUMBERS });
    expect(stderr.match(/not now|killed by SIGKILL/g)).toHaveLength(3);
  });

  it('runs lost maps again when the worker with the only copy is killed', async () => {
    const cluster = await startCluster({ workers: 1, config: { 'rss.worker.timeout': '2s' } });
    write('in', NUMBERS);
    // The first reduce has its data already, so it fails in order to read again.
    const job = script(`
      await runJob({ input: 'in', master: '${cluster.address}', config: { 'rss.push.data.replicate': false },
        map(line) { if (line === '0') fs.appendFileSync('runs', 'x'); return [[Number(line), 1]]; },
        async reduce(n) { if (first('held')) { await until('go'); throw new Error('again'); } return String(n); } });`);
    await appears('held');
    await Promise.all([cluster.workers[0]!.kill(), cluster.startWorker()]);
    write('go', '');
    expect(await job.ended).toMatchObject({ code: 0, stdout: NUMBERS });
    expect(read('runs')).toBe('xx');
  });

  it('starts the worker of its own cluster again', async () => {
    write('in', NUMBERS);
    const job = script(`await runJob({ input: 'in', processes: 0, map: (line) => [[Number(line), 1]],
      async reduce(n) { if (first('held')) { await until('go'); throw new Error('again'); } return String(n); } });`);
    await appears('held');
    process.kill(descendantsOf(job.child.pid!, 'worker\0--supervised')[0]!, 'SIGKILL');
    write('go', '');
    expect(await job.ended).toMatchObject({ code: 0, stdout: NUMBERS });
    expect(leftovers()).toEqual([]);
  });

  it('goes on from the finished maps of a killed run with the same id', async () => {
    write('in', 'a\nb\n');
    const body = `await runJob({ input: 'in', master, id: 'nightly',
      map(line) { fs.appendFileSync('mapped', line); return [[line, 1]]; },
      async reduce(line) { if (first('held')) await until('go'); return line; } });`;
    const killed = script(body);
    await appears('held');
    killed.signalGroup('SIGKILL');
    await killed.ended;
    expect(await script(body).ended).toMatchObject({ code: 0, stdout: 'a\nb\n' });
    expect(read('mapped')).toBe('ab');
  });

  it('removes its processes, cluster and files on Ctrl-C, and keeps the old output', async () => {
    write('in', 'a\n');
    write('out', 'old');
    const job = script(`await runJob({ input: 'in', output: 'out', overwrite: true, ...copy,
      map() { first('busy'); for (;;); } });`);
    await appears('busy');
    job.signalGroup('SIGINT');
    expect(await job.ended).toMatchObject({ signal: 'SIGINT', stderr: '' });
    expect(() => process.kill(Number(read('busy')), 0)).toThrow('ESRCH');
    expect([read('out'), ...leftovers()]).toEqual(['old']);
  });
});

describe('a job in the calling process', () => {
  it('infers the types of reduce from map, and takes codecs', async () => {
    write('in', '9\n10\n-1.5\n');
    await runJob({
      ...{ input: at('in'), output: at('out'), master, processes: 0 },
      key: codecs.descending(codecs.number),
      *map(line) {
        yield [Number(line), { line }];
      },
      reduce(key, [first]) {
        expectTypeOf([key, first] as const).toEqualTypeOf<readonly [number, { line: string }]>();
        return first.line;
      },
    });
    expect(read('out')).toBe('10\n9\n-1.5\n');
  });

  it.each([
    ['', ''],
    ['\uFEFFb\r\n\r\na', '\na\nb\n'],
    ['b\ra\r', 'a\nb\n'],
  ])('reads %j', async (text, expected) => {
    write('in', text);
    expect(await inProcess({})).toBe(expected);
  });

  it('keeps a file that has appeared at the output meanwhile', async () => {
    write('in', 'a\n');
    await expect(inProcess({ map: () => write('out', 'theirs') })).rejects.toThrow('exists already');
    expect([read('out'), ...leftovers()]).toEqual(['theirs']);
  });

  it('stops at its signal', async () => {
    write('in', 'a\n');
    const stop = new AbortController();
    const map = (): Promise<void> => new Promise(() => stop.abort());
    await expect(inProcess({ map, signal: stop.signal })).rejects.toMatchObject({ code: 'ABORTED' });
  });

  it('names the line of bytes that are not UTF-8', async () => {
    write('in', Buffer.from('a\ncaf\xe9\n', 'latin1'));
    await expect(inProcess({})).rejects.toThrow(/line 2 of .*in is not UTF-8/);
  });

  it('refuses UTF-16 that has no byte order mark', async () => {
    write('in', Buffer.from('one\ntwo\n', 'utf16le'));
    await expect(inProcess({})).rejects.toThrow(/line 1 of .*in is not UTF-8/);
  });

  it.each([
    [{ map: (line: string) => [line, 1] }, /line 1 of .*must be a \[key, value\] pair, not a string/],
    [{ map: (line: string) => [[line, Number(line)]] }, /line 2 of .*cannot take NaN/],
    [{ reduce: () => 1 }, /for the key '1': the result of reduce must be .* not 1/],
  ])('says what is wrong with a result (%#)', async (functions, message) => {
    write('in', '1\nx\n');
    const error = await inProcess(functions as never).catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(JobError);
    expect((error as JobError).message).toMatch(message);
  });

  it.each([
    [{ inputs: 'in' }, 'did you mean "input"'],
    [{ input: [] }, 'at least one file'],
    [{ reduce: undefined }, 'reduce must be a function'],
    [{ id: 'a', master: undefined }, 'give a master too'],
  ])('refuses %j', (options, message) => expect(inProcess(options as never)).rejects.toThrow(message));
});
