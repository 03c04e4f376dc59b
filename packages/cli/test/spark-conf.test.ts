import { cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'dot-properties';
import { describe, expect, test, vi } from 'vitest';
import { ROOT, run, shoal } from '../../../test/support/command.ts';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';
import { addressWarnings, formatProperty } from '../src/spark/properties.ts';

// The command only prints this name. It looks nothing up, and connects to nothing.
const MASTER = ['--master', 'master1.invalid'];

const REQUIRED = `spark.shuffle.manager io.shoal.spark.ShoalShuffleManager
spark.rss.master.address master1.invalid:9097
spark.shuffle.reduceLocality.enabled false
spark.sql.adaptive.localShuffleReader.enabled false
`;

// A developer's own Spark would lend its entries.
vi.stubEnv('SPARK_HOME', undefined);
vi.stubEnv('SPARK_CONF_DIR', undefined);

function classPath(jar: string): string {
  return `spark.driver.extraClassPath ${jar}\nspark.executor.extraClassPath ${jar}\n`;
}

test("it names the installation's jar once that is built, and until then says how to build it", async () => {
  const root = realpathSync(temporaryFolder());
  for (const name of ['bin', 'dist', 'package.json'])
    cpSync(join(ROOT, name), join(root, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(root, 'node_modules'));
  const sparkConf = () => run(process.execPath, [join(root, 'bin', 'shoal'), 'spark-conf', ...MASTER]);
  expect(await sparkConf()).toEqual({
    code: 0,
    stdout: REQUIRED,
    stderr: expect.stringMatching(/^shoal: warning: .* is not built.*npm run build:spark.*\n$/),
  });

  const jar = join(root, 'spark', 'target', 'shoal-spark.jar');
  mkdirSync(dirname(jar), { recursive: true });
  writeFileSync(jar, '');
  expect(await sparkConf()).toEqual({ code: 0, stdout: REQUIRED + classPath(jar), stderr: '' });
});

test("it passes on the client keys that differ from their defaults, and no daemon's key", async () => {
  const home = realpathSync(temporaryFolder());
  writeFileSync(join(home, 'a.jar'), '');
  writeFileSync(join(home, 'a.conf'), 'rss.push.memory 1024m\nrss.worker.timeout 5s\nrss.rpc.timeout 1min\n');
  const flags = ['--jar', 'a.jar', '--conf', 'a.conf', '--set', 'rss.push.data.replicate=false'];
  const changed = 'compression.codec none\npush.data.replicate false\npush.memory 1g\n';
  expect(await shoal(home, ['spark-conf', ...MASTER, ...flags], { RSS_COMPRESSION_CODEC: 'none' })).toEqual({
    code: 0,
    stdout: REQUIRED + classPath(join(home, 'a.jar')) + changed.replace(/^(?=.)/gm, 'spark.rss.'),
    stderr: '',
  });
});

test('it keeps its warnings off standard output, and names a jar that is only on other hosts', async () => {
  const { code, stdout, stderr } = await shoal(temporaryFolder(), ['spark-conf', '--jar', '/absent/a.jar']);
  expect(code).toBe(0);
  expect(stdout).toBe(REQUIRED.replace('master1.invalid', '127.0.0.1') + classPath('/absent/a.jar'));
  expect(stderr).toMatch(/^shoal: warning: .*9097, is loopback.*\nshoal: warning: .*no jar at \/absent.*\n$/);
});

test('it prints no lines for a setting that is wrong', async () => {
  expect(await shoal(temporaryFolder(), ['spark-conf', '--set', 'rss.push.memory=lots'])).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^shoal: .*rss\.push\.memory is "lots".*\n$/),
  });
});

describe('added to a spark-defaults.conf', () => {
  const DRIVER = 'spark.driver.extraClassPath';
  const MASTERS = 'spark.rss.master.address';

  /** Runs the command in a shell, with `ending` after it, and gives what Spark then finds in the file. */
  async function added(before: string | Buffer, ending = '>> conf/spark-defaults.conf', env = {}) {
    const home = realpathSync(temporaryFolder());
    const [jar, file] = [join(home, 'shoal.jar'), join(home, 'conf', 'spark-defaults.conf')];
    mkdirSync(dirname(file));
    writeFileSync(jar, '');
    writeFileSync(file, typeof before === 'string' ? before.replaceAll('JAR', jar) : before);
    const command = [process.execPath, join(ROOT, 'bin', 'shoal'), 'spark-conf', ...MASTER, '--jar', jar];
    const options = { cwd: home, env: { RSS_HOME: home, ...env } };
    const { code, stderr } = await run('sh', ['-c', `"$@" ${ending}`, 'sh', ...command], options);
    const text = readFileSync(file, 'utf8').replaceAll(jar, 'JAR');
    return { code, stderr, text, values: parse(text) };
  }

  test.runIf(process.platform === 'linux').each([
    [`${DRIVER}  /a.jar:/lib/*\n`, 'JAR:/a.jar:/lib/*'],
    [`${DRIVER} /old.jar\r\n${DRIVER} = /my jars/#1.jar \r\n`, 'JAR:/my jars/#1.jar'],
    [`${DRIVER} /a.jar:\\\n    /b.jar`, 'JAR:/a.jar:/b.jar'],
    [`${DRIVER} /é.jar\\\n`, 'JAR:/é.jar'],
    [`${DRIVER} /a.jar:JAR\n`, 'JAR:/a.jar'],
    [`# ${DRIVER} /a.jar`, 'JAR'],
  ])('after %j it keeps the class path', async (before, expected) => {
    const { code, stderr, values } = await added(`spark.executor.extraClassPath /e.jar\n${before}`);
    expect([code, stderr]).toEqual([0, '']);
    expect(values).toEqual({
      ...parse(REQUIRED),
      [DRIVER]: expected,
      'spark.executor.extraClassPath': 'JAR:/e.jar',
    });
  });

  test.each([
    ['', { SPARK_HOME: '.' }],
    ['', { SPARK_HOME: 'absent', SPARK_CONF_DIR: 'conf' }],
    ['--defaults conf/spark-defaults.conf', {}],
  ])('through a pipe, it finds the file by %j or %j', async (flag, env) => {
    const outcome = await added(`${DRIVER} /a.jar`, `${flag} | tee -a conf/spark-defaults.conf`, env);
    expect(outcome).toMatchObject({ stderr: '', values: { [DRIVER]: 'JAR:/a.jar' } });
  });

  test('it says so if it cannot tell where a pipe leads', async () => {
    expect((await added('', '| cat')).stderr).toMatch(/replace any extraClassPath.*--defaults/);
  });

  test("it keeps a group's other masters, and names each value that it replaces", async () => {
    const appending = ['>> conf/spark-defaults.conf', { SPARK_HOME: '.' }] as const;
    expect(await added(`${MASTERS} master2.invalid:1, master1.invalid\n`, ...appending)).toMatchObject({
      stderr: '',
      values: { [MASTERS]: 'master1.invalid:9097,master2.invalid:1' },
    });
    expect(await added(`${MASTERS} old.invalid\nspark.shuffle.manager sort\n`, ...appending)).toMatchObject({
      stderr: expect.stringMatching(/spark.shuffle.manager is "sort".*\n.*address is "old.invalid"/),
      values: parse(REQUIRED),
    });
  });

  test('it adds nothing to a file that it cannot read', async () => {
    const before = Buffer.from(`${DRIVER} /a.jar\n`, 'utf16le');
    expect(await added(before, undefined, { SPARK_HOME: '.' })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('not UTF-8'),
      text: before.toString(),
    });
  });
});

test.each([
  ['127.0.0.2', 9097, 'is loopback'],
  ['::1', 9097, 'is loopback'],
  ['LocalHost', 9097, 'is loopback'],
  ['0.0.0.0', 9097, 'is a wildcard'],
  ['::', 9097, 'is a wildcard'],
  ['master1.invalid', 0, 'which port'],
])('it warns of %s, port %i', (host, port, problem) => {
  const usable = ['192.0.2.1', '2001:db8::', 'localhost1'].map((name) => ({ host: name, port: 9097 }));
  expect(addressWarnings([...usable, { host, port }])).toEqual([expect.stringContaining(problem)]);
});

test.each(['/my jars/#1=a:b.jar', 'C:\\new\\u0041', '/é/鰊/🐟', 'two\nlines\t', ' blank', '=sign'])(
  'the value %j is one ASCII line, which a properties reader gives back',
  (value) => {
    const line = formatProperty(['key', value]);
    expect(line).toMatch(/^[ -~]+$/);
    expect(parse(line)).toEqual({ key: value });
  },
);
