import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { describe, expect, test } from 'vitest';
import { DECLARATIONS, KEYS, type Role, type Settings } from '#common/settings/keys';
import { defaultSettings, loadSettings } from '#common/settings/load';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';

function load(overrides: Record<string, string | number | boolean>, role: Role = 'worker', env = {}) {
  return loadSettings({ role, overrides, env });
}

function loadFile(name: string, content: string | Uint8Array) {
  const confFile = join(temporaryFolder(), name);
  writeFileSync(confFile, content);
  return loadSettings({ role: 'worker', confFile, env: {} });
}

test('every default parses, and every value survives formatting', () => {
  const settings = defaultSettings();
  for (const key of KEYS) {
    const { type, fallback } = DECLARATIONS[key];
    expect(type.parse(fallback ?? type.example), key).toBeDefined();
    if (settings[key] !== undefined)
      expect(type.parse(type.format(settings[key])), key).toEqual(settings[key]);
  }
});

test('defaultSettings derives from its overrides', () => {
  expect(defaultSettings({ 'worker.base.dirs': ['/a', '/b'], 'master.port': 1 })).toMatchObject({
    'push.io.threads': 4,
    'master.address': [{ host: '127.0.0.1', port: 1 }],
  });
});

describe('values', () => {
  test.each<[keyof Settings, string[], unknown]>([
    ['push.data.buffer.size', ['32k', '32K', '32kb', '32 KiB', '32768', '0.03125m'], 32_768],
    ['disk.space.safe.watermark.size', ['2', '2 GB', '2048m'], 2 ** 31],
    ['worker.timeout', ['300s', '300 s', '5m', '5min', '300000ms', '5 Minutes'], 300_000],
    ['expire.nonEmptyDir.duration', ['30d'], 30 * 86_400_000],
    ['stage.end.timeout', ['0', '0s'], 0],
    ['push.data.replicate', ['false', 'FALSE', 'False'], false],
    ['compression.codec', ['none', 'NONE'], 'none'],
    ['worker.base.dirs', ['/a,/b', '/a/, /b/', '/a,/b,'], ['/a', '/b']],
    ['master.address', ['m', 'm:9097', 'rss://m:9097', 'rss://m/'], [{ host: 'm', port: 9097 }]],
    ['master.address', ['[::1]', 'rss://[::1]:9097'], [{ host: '::1', port: 9097 }]],
    ['bind.host', ['::1', '[::1]'], '::1'],
  ])('%s takes %j', (key, spellings, value) => {
    for (const text of spellings) expect(load({ [key]: text }).settings[key], text).toEqual(value);
  });

  test.each([
    ['worker.timeout', ['120', '0', '-1s', '25d', '1,5s', 'soon']],
    ['push.data.buffer.size', ['512', '5m', '64x', '65.536', '1e3']],
    ['push.data.maxReqsInFlight', ['0', '4097', '1.5', '0x10']],
    ['worker.numSlots', ['0', '-2']],
    ['metrics.system.sample.rate', ['2', 'half']],
    ['push.data.replicate', ['maybe']],
    ['master.address', ['m:port', 'm:65536', '::1:9097', 'http://m:1', 'a b', ',']],
    ['bind.host', ['m:9097']],
    ['worker.base.dirs', ['/a /b', '/a;/b']],
  ])('%s refuses %j', (key, texts) => {
    for (const text of texts) {
      expect(() => load({ [`rss.${key}`]: text })).toThrow(`--set: rss.${key} is "${text}": expected `);
    }
  });

  test('a bad value names the file, key, value and an example', () => {
    expect(() => loadFile('a.conf', 'rss.worker.timeout 120')).toThrow(
      expect.objectContaining({
        code: 'INVALID_CONFIG',
        message: expect.stringMatching(/a\.conf: rss\.worker\.timeout is "120": .*with a unit.*such as 120s/),
      }),
    );
  });
});

describe('files', () => {
  test.each([
    ['a.conf', 'rss.worker.timeout 5s\nrss.worker.base.dirs /a,/b c'],
    ['a.conf', '\uFEFFrss.worker.timeout=5s  \r\n\r\n# note\r\n\trss.worker.base.dirs\t/a/, /b c/\r\n'],
    ['a.conf', 'spark.rss.worker.timeout: 5 s # note\nspark.master local\nrss.worker.base.dirs = "/a,/b c"'],
    ['a.conf', 'rss.worker.timeout\u00A05s\nrss.worker.base.dirs /a,\\\n  /b c'],
    [
      'a.conf',
      '; note\n// rss.worker.timeout 1s\n"rss.worker.timeout" = "5s"\nrss.worker.base.dirs [/a, /b c]',
    ],
    ['a.conf', 'rss.worker.timeout 5s\nrss.worker.base.dirs "/a", "/b c" # note'],
    ['a.yaml', 'rss:\n  worker:\n    timeout: 5s\n    base.dirs:\n      - /a\n      - /b c\n'],
    ['a.yml', '\uFEFF---\r\nrss.worker.timeout:\u00A05s # note\r\nrss.worker.base.dirs: /a, /b c\r\n'],
  ])('%s %j', (name, content) => {
    expect(loadFile(name, content)).toMatchObject({
      settings: { 'worker.timeout': 5000, 'worker.base.dirs': ['/a', '/b c'] },
      warnings: [],
    });
  });

  test.each(['a.conf', 'a.yaml'])('%s may hold only comments', (name) => {
    expect(loadFile(name, '# nothing\n').settings['worker.timeout']).toBe(120_000);
  });

  test.each<[string, string | Uint8Array, RegExp]>([
    ['a.yaml', 'rss: [', /^cannot read the settings in .*a\.yaml: [^\n]+$/],
    ['a.yaml', 'rss.worker.timeout 5s', /expected "key: value" lines/],
    ['a.yaml', 'rss.worker.base.dirs: ~', /rss\.worker\.base\.dirs has no value/],
    ['a.conf', 'export RSS_AUTH_SECRET_FILE=/s', /"export" stands before RSS_AUTH_SECRET_FILE/],
    ['a.conf', '--conf spark.rss.rpc.timeout=5s', /"--conf" stands before spark\.rss\.rpc\.timeout/],
    ['a.conf', 'rss.worker.timeout', /rss\.worker\.timeout has no value/],
    ['a.conf', Buffer.from('rss.worker.timeout 5s', 'utf16le'), /save it as UTF-8/],
    [
      'a.conf',
      Buffer.from('rss.worker.base.dirs /données', 'latin1'),
      /rss\.worker\.base\.dirs is not UTF-8/,
    ],
  ])('%s %s is refused', (name, content, message) => {
    expect(() => loadFile(name, content)).toThrow(message);
  });

  test.each([
    ...['$HOME/a', '${RSS_HOME}/a', '/a{1,2}', '/a*', '/a[1-4]', '~bob/a'],
    ...['“/a,/b”', '"/a', '/a:/b', '/a,/b;', '/a ; note', 'file:///a'],
  ])('the directories %s are not taken for names', (text) => {
    expect(() => loadFile('a.conf', `rss.worker.base.dirs ${text}`)).toThrow('a path takes no variables');
  });

  test('a folder that exists may have any name', () => {
    const folder = join(temporaryFolder(), '$HOME [old]');
    mkdirSync(folder);
    const { settings } = loadFile('a.conf', `rss.worker.base.dirs ${folder}/new`);
    expect(settings['worker.base.dirs']).toEqual([`${folder}/new`]);
  });

  test('a file that is asked for must exist', () => {
    const confFile = join(temporaryFolder(), 'absent.conf');
    expect(() => loadSettings({ role: 'tool', confFile, env: {} })).toThrow(/absent\.conf: ENOENT/);
  });

  test('two files in the folder are ambiguous', () => {
    const folder = temporaryFolder();
    for (const name of ['rss-defaults.conf', 'rss.yaml']) writeFileSync(join(folder, name), '');
    expect(() => load({}, 'master', { RSS_CONF_DIR: folder })).toThrow(/both exist/);
  });
});

describe('sources', () => {
  test('overrides beat the environment, which beats the file', () => {
    const home = temporaryFolder();
    const file = join(home, 'conf', 'rss-defaults.conf');
    mkdirSync(join(home, 'conf'));
    writeFileSync(file, 'rss.worker.timeout 1s\nrss.flush.timeout 1s\nrss.rpc.timeout 1s');
    const env = { RSS_HOME: home, RSS_FLUSH_TIMEOUT: '2s', RSS_RPC_TIMEOUT: '2s' };
    expect(load({ 'rss.rpc.timeout': '3s' }, 'master', env)).toMatchObject({
      settings: {
        'worker.timeout': 1000,
        'flush.timeout': 2000,
        'rpc.timeout': 3000,
        'master.storage.dir': join(home, 'data', 'master'),
      },
      sources: {
        'worker.timeout': file,
        'flush.timeout': 'environment',
        'rpc.timeout': '--set',
        'push.memory': 'default',
      },
    });
  });

  test('variables of Kubernetes and of the scripts name no setting', () => {
    const env = {
      RSS_MASTER_PORT: 'tcp://127.0.0.2:9097',
      RSS_MASTER_SERVICE_HOST: '127.0.0.2',
      RSS_MASTER_PORT_9097_TCP_PORT: '9097',
      RSS_WORKER_MEMORY: '2g',
      RSS_WORKER_TIMEOUT: '',
    };
    expect(load({}, 'worker', env)).toMatchObject({ settings: { 'master.port': 9097 }, warnings: [] });
  });

  test('keys have several spellings', () => {
    const env = { RSS_PUSH_DATA_MAXREQSINFLIGHT: '5', RSS_WORKER_FLUSH_MAX_AGE: '1s' };
    expect(
      load({ 'rss.metrics.system.enabled': false, 'rss.device.monitor.enable': false }, 'worker', env)
        .settings,
    ).toMatchObject({
      'metrics.system.enable': false,
      'device.monitor.enabled': false,
      'push.data.maxReqsInFlight': 5,
      'worker.flush.maxAge': 1000,
    });
  });

  test("the master's host and port merge with its address", () => {
    const address = (overrides: Record<string, string | number>, env = {}) =>
      load(overrides, 'client', env).settings['master.address'];
    expect(address({ 'master.host': 'm', 'master.port': 1 })).toEqual([{ host: 'm', port: 1 }]);
    expect(address({ 'master.address': 'a, b:2', 'master.port': 1 })).toEqual([
      { host: 'a', port: 1 },
      { host: 'b', port: 2 },
    ]);
    expect(address({ 'master.port': 1 }, { RSS_MASTER_ADDRESS: 'm:2' })).toEqual([{ host: 'm', port: 1 }]);
    expect(address({ 'master.address': 'm:2' }, { RSS_MASTER_PORT: '1' })).toEqual([{ host: 'm', port: 2 }]);
    expect(() => address({ 'master.address': 'm:2', 'master.port': 1 })).toThrow(/disagrees with/);
  });
});

describe('keys that set nothing', () => {
  test.each<[string, Role, RegExp]>([
    [
      'rss.worker.timout',
      'master',
      /unknown setting rss\.worker\.timout; the nearest is rss\.worker\.timeout/,
    ],
    ['rss.rpc.io.mode', 'worker', /no effect: it tunes Netty/],
    ['rss.data.io.threads', 'client', /no effect in the SDK/],
    ['celeborn.master.ha.enabled', 'client', /Celeborn; Shoal's is rss\.ha\.enable\. "shoal migrate"/],
    ['spark.celeborn.push.maxReqsInFlight', 'client', /Shoal's is rss\.push\.data\.maxReqsInFlight\./],
    ['celeborn.worker.push.io.threads', 'client', /it is not needed \(it tunes Celeborn's Netty/],
    ['celeborn.storage.hdfs.dir', 'client', /it is unsupported \(Shoal has no HDFS client/],
    ['celeborn.worker.timeout', 'client', /Celeborn 0\.7 has no such key/],
  ])('%s gets one warning', (key, role, warning) => {
    expect(load({ [key]: 1 }, role).warnings).toEqual([expect.stringMatching(warning)]);
  });

  test.each([
    ['celeborn.worker.timeout', '5s', /Celeborn/],
    ['rss.ha.enabled', 'true', /rss\.ha\.service\.id is not set/],
  ])('%s %s stops a daemon', (key, value, message) => {
    expect(() => load({ [key]: value }, 'master')).toThrow(message);
  });

  test('turning HA off is no mistake', () => {
    expect(load({ 'rss.ha.enable': false }).warnings).toEqual([]);
  });
});

describe("a worker's directories", () => {
  test('are the numbered disks that exist, else data/worker', () => {
    const prefix = join(temporaryFolder(), 'disk');
    const directories = (env = {}) =>
      load({ 'worker.base.dir.prefix': prefix, 'worker.base.dir.number': 3 }, 'worker', env).settings[
        'worker.base.dirs'
      ];
    expect(directories()).toEqual([resolve('data/worker')]);
    expect(directories({ WORKER_INSTANCE: '2' })).toEqual([resolve('data/worker-2')]);
    for (const number of [1, 3, 4]) mkdirSync(prefix + number);
    expect(directories()).toEqual([`${prefix}1`, `${prefix}3`]);
    expect(directories({ WORKER_INSTANCE: '2' })[0]).toBe(`${prefix}1/shoal-instance-2`);
  });

  test('may not name one twice, even through a link', () => {
    const folder = temporaryFolder();
    symlinkSync(folder, join(folder, 'link'));
    expect(() => load({ 'worker.base.dirs': `${folder},${folder}/link` })).toThrow(/twice/);
  });
});

test.each<[Record<string, string | number | boolean>, RegExp]>([
  [
    { 'push.memory': '256k' },
    /rss\.push\.memory 256k \(--set\) must be at least 8 × rss\.push\.data\.buffer\.size 64k/,
  ],
  [{ 'push.data.minCopies': 2, 'push.data.replicate': false }, /cannot be met/],
  [{ 'worker.flush.queue.capacity': 2, 'worker.flush.buffer.size': '64k' }, /must be at least 256k/],
  [{ 'pushserver.port': 9000, 'fetchserver.port': 9000 }, /must be different ports/],
])('%j contradict each other', (overrides, message) => {
  expect(() => load(overrides)).toThrow(message);
});

test('a pool that exceeds the off-heap limit is refused with the sum', () => {
  const start = (limit: string) =>
    load({ 'worker.base.dirs': '/a,/b' }, 'worker', { RSS_WORKER_OFFHEAP_MEMORY: limit });
  expect(() => start('300m')).toThrow(
    /2 directories × .* 512 .* × .* 256k .* × 1\.2 = 307\.2 MiB, but .* allows 300 MiB/,
  );
  expect(start('308m').warnings).toEqual([]);
});
