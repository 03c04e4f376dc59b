import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { ROOT, run, type RunOptions } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const PROGRAM = `
import { connect, hashPartition, openShuffle, ShoalError, type RecordBatch } from 'shoal';
import { startLocalCluster } from 'shoal/local';

await using cluster = await startLocalCluster({ workers: 2 });
await using app = await connect({ master: cluster.address, name: 'installed' });
await using shuffle = await app.createShuffle({ maps: 1, partitions: 4 });
await using task = await openShuffle(shuffle.handle);
const writer = task.writer(0);
writer.write(hashPartition('key', 4), new TextEncoder().encode('hello'));
const { won }: { won: boolean } = await writer.commit();
const text = (batch: RecordBatch): string[] => [...batch].map((record) => new TextDecoder().decode(record));
for await (const batch of task.read({ from: 0, to: 4 })) console.log(won, text(batch).join());
try {
  // @ts-expect-error This fails to compile if the types have decayed to any.
  task.writer('first');
} catch (error) {
  if (error instanceof ShoalError) console.log(error.code);
}
`;

const scratch = mkdtempSync(join(tmpdir(), 'shoal-install-'));
const repository = join(scratch, 'repository');
/** The Node that runs each major version. */
const nodes = new Map<number, string>();

/** As variables, so that they also reach the npm that npm starts to build a git dependency. */
const NPM_SETTINGS = {
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};
/** With these, a dependency that wanted to compile something would fail. */
const NO_COMPILER = { CC: 'false', CXX: 'false' };

async function succeed(program: string, args: string[], options: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await run(program, args, { timeoutMs: 500_000, ...options });
  expect(code, `${program} ${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** Commits the working tree, so that the test covers edits that are not committed yet. */
async function snapshotRepository(): Promise<void> {
  const listed = await succeed('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: ROOT,
  });
  for (const name of listed.split('\0').filter((name) => name && existsSync(join(ROOT, name)))) {
    cpSync(join(ROOT, name), join(repository, name));
  }
  const author = [
    '-c',
    'user.name=Test',
    '-c',
    'user.email=test@example.invalid',
    '-c',
    'commit.gpgsign=false',
  ];
  for (const args of [['init'], ['add', '.'], [...author, 'commit', '--message', 'Snapshot']]) {
    await succeed('git', args, { cwd: repository });
  }
}

function onNode(major: number, cwd: string): RunOptions {
  const node = nodes.get(major);
  if (!node)
    throw new Error(`Node ${major} is needed: add its executable to SHOAL_TEST_NODES, a list like PATH`);
  const PATH = `${dirname(node)}${delimiter}${process.env.PATH}`;
  return { cwd, env: { PATH, ...NPM_SETTINGS, ...NO_COMPILER } };
}

async function compile(options: RunOptions): Promise<void> {
  const compiler = join(ROOT, 'node_modules', 'typescript', 'bin', 'tsc');
  const flags = '--strict --module nodenext --target es2022 --lib esnext --types node --skipDefaultLibCheck';
  await succeed('node', [compiler, ...flags.split(' '), 'main.ts'], options);
}

/** Installs Shoal in a new project on one version of Node, and then uses it on every version. */
async function installAndUse(major: number, what: string[]): Promise<string> {
  const cwd = temporaryFolder();
  const options = onNode(major, cwd);
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  await succeed('npm', ['install', ...what, `@types/node@${major}`], options);
  const script = join(cwd, 'node_modules', 'shoal', 'sbin', 'start-master.sh');
  expect(await succeed(script, ['--help'], options)).toContain('usage');

  writeFileSync(join(cwd, 'main.ts'), PROGRAM);
  await compile(options);

  writeFileSync(join(cwd, 'in.txt'), 'pear\napple\nFig');
  for (const version of [20, 24]) {
    const [command, output] = [join(cwd, 'node_modules', '.bin', 'shoal'), `out-${version}.txt`];
    await succeed(command, ['sort', 'in.txt', '-o', output], onNode(version, cwd));
    expect(readFileSync(join(cwd, output), 'utf8')).toBe('Fig\napple\npear\n');
    expect(await succeed('node', ['main.js'], onNode(version, cwd))).toBe('true hello\nINVALID_ARGUMENT\n');
  }
  return cwd;
}

beforeAll(async () => {
  for (const node of [process.execPath, ...(process.env.SHOAL_TEST_NODES?.split(delimiter) ?? [])]) {
    nodes.set(parseInt(await succeed(node, ['--print', 'process.versions.node'], {})), node);
  }
  await snapshotRepository();
});

afterAll(() => rmSync(scratch, { recursive: true, force: true }));

// Installing and building take most of the time, so each way to install is tried once. Between them, the git
// URL and the fresh clone build on both versions of Node.

test('installed from a git URL on Node 20, it sorts and runs a type-checked program on 20 and 24', async () => {
  await installAndUse(20, [`git+file://${repository}`]);
});

test('installed from a tarball on Node 24, it does the same, with no install script run', async () => {
  const packed = await succeed('npm', ['pack', '--pack-destination', scratch], { cwd: ROOT });
  const tarball = join(scratch, packed.trim().split('\n').at(-1)!);
  const project = await installAndUse(24, [tarball, '--ignore-scripts']);
  // For those who do run the scripts, they need no compiler either. An install leaves out the optional `kerberos` if it
  // cannot be built, as the test above shows, but a rebuild would fail on it.
  rmSync(join(project, 'node_modules', 'kerberos'), { recursive: true });
  await succeed('npm', ['rebuild'], onNode(24, project));
});

test('the client alone is under 30 MB, has nothing of the daemons, and runs a job on a cluster', async () => {
  const cwd = temporaryFolder();
  const options = onNode(20, cwd);
  writeFileSync(join(cwd, 'package.json'), '{ "type": "module" }');
  const tarball = await succeed('npm', ['run', '--silent', '--prefix', ROOT, 'pack:client'], options);
  await succeed('npm', ['install', `./${tarball.trim()}`], options);
  expect(parseInt(await succeed('du', ['-sk', 'node_modules'], options)) * 1024).toBeLessThan(30e6);
  expect(readdirSync(join(cwd, 'node_modules')).join()).not.toMatch(
    /fastify|level|etcd|aws|pino|prom|jose|ldap|typescript/,
  );

  const { address } = await startCluster();
  const program = PROGRAM.replace(/^(import .*'shoal\/local'|await using cluster).*$/gm, '');
  writeFileSync(
    join(cwd, 'main.ts'),
    program.replace('cluster.address', `'${address}', config: { 'compression.codec': 'zstd' }`),
  );
  await compile(options);
  expect(await succeed('node', ['main.js'], options)).toBe('true hello\nINVALID_ARGUMENT\n');

  writeFileSync(join(cwd, 'in.txt'), 'a\nb\na\n');
  const job = `input: ['in.txt'], output: 'out.txt', map: (line) => [[line, 1]], reduce: (key, ones) => key + [...ones].length`;
  writeFileSync(
    join(cwd, 'job.js'),
    `import { runJob } from 'shoal';\nawait runJob({ master: process.argv[2], ${job} });`,
  );
  expect((await run('node', ['job.js'], options)).stderr).toContain('shoal-client has no daemons');
  await succeed('node', ['job.js', address], options);
  expect(readFileSync(join(cwd, 'out.txt'), 'utf8').trim().split('\n').sort()).toEqual(['a2', 'b1']);
  const local = await run(
    'node',
    ['--input-type=module', '-e', "import { startLocalCluster } from 'shoal/local'"],
    options,
  );
  expect(local.stderr).toContain('install the whole shoal package');
});

test("on a fresh clone, npm start sets itself up, and takes paths from the caller's directory", async () => {
  const cwd = temporaryFolder();
  await succeed('git', ['clone', repository, 'clone'], { cwd });
  expect(await succeed('npm', ['start'], onNode(24, join(cwd, 'clone')))).toMatch(/MiB\/s/);

  const inside = join(cwd, 'clone', 'my data');
  mkdirSync(inside);
  writeFileSync(join(inside, 'in.txt'), 'b\na\n');
  await succeed('npm', ['start', '--', 'sort', 'in.txt', '-o', 'out.txt'], onNode(20, inside));
  expect(readFileSync(join(inside, 'out.txt'), 'utf8')).toBe('a\nb\n');
  expect((await run('npm', ['start', '--', 'no-such-command'], { cwd: inside })).code).toBe(2);
});
