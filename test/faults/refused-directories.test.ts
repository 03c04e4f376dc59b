import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ClassicLevel } from 'classic-level';
import { expect, it } from 'vitest';
import { decode, encode } from '#common/protocol/messages';
import { keys } from '#master/state/keys';
import { type Outcome, shoal } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { reusedCluster, writtenShuffle } from './fixture.ts';

// No probe and no flush, so that any change to a directory is the intruder's.
const cluster = reusedCluster({ workers: 1, config: { 'rss.disk.check.interval': '1h' } });
const data = new Dataset({ records: 20 });
const ONE_COPY = { 'rss.push.data.replicate': false };

/** Every name, modification time and byte under a folder. */
function snapshot(folder: string): unknown[] {
  return ['.', ...readdirSync(folder, { recursive: true, encoding: 'utf8' }).sort()].map((name) => {
    const stats = statSync(join(folder, name));
    return [name, stats.mtimeMs, stats.isFile() && readFileSync(join(folder, name), 'hex')];
  });
}

function start(role: string, settings: Record<string, string>): Promise<Outcome> {
  const all = { [`${role}.prometheus.metric.port`]: '0', ...settings };
  const flags = Object.entries(all).flatMap(([key, value]) => ['--set', `rss.${key}=${value}`]);
  return shoal(temporaryFolder(), [role, ...flags]);
}

async function directoryInUse(): Promise<string> {
  await (await writtenShuffle(cluster(), data, ONE_COPY)).sync();
  return cluster().workerDirectories(0)[0]!;
}

function copyOf(directory: string): string {
  const copy = temporaryFolder();
  cpSync(directory, copy, { recursive: true });
  return copy;
}

async function expectRefusal(directories: string[], message: string, settings = {}): Promise<void> {
  const refused = directories.at(-1)!;
  const before = snapshot(refused);
  const own = { 'master.address': cluster().address, 'worker.base.dirs': directories.join(',') };
  const { code, stderr } = await start('worker', { ...own, ...settings });
  expect(stderr).toContain(`directory ${refused} ${message}`);
  expect(code).toBe(1);
  expect(snapshot(refused)).toEqual(before);
}

it('a worker refuses a directory that another has locked, and that one serves on', async () => {
  const shuffle = await writtenShuffle(cluster(), data, ONE_COPY);
  await expectRefusal([await directoryInUse()], 'is in use by another worker');
  expect(await data.check(shuffle)).toBe(data.total);
});

it("a worker refuses another cluster's directory, before it writes to any of its others", async () => {
  const fresh = join(temporaryFolder(), 'fresh');
  await expectRefusal(
    [fresh, copyOf(await directoryInUse())],
    'belongs to cluster "default", and rss.cluster.name is "staging"',
    { 'cluster.name': 'staging' },
  );
  expect(existsSync(fresh)).toBe(false);
});

it('a worker refuses a directory in a newer format', async () => {
  const directory = copyOf(await directoryInUse());
  const identity = join(directory, 'shoal-worker', 'store.json');
  writeFileSync(identity, JSON.stringify({ ...JSON.parse(readFileSync(identity, 'utf8')), format: 999 }));
  await expectRefusal([directory], 'has format 999');
});

it("a master refuses a store that is locked, another cluster's or newer, and changes no record", async () => {
  const live = join(cluster().directory, 'master');
  const refusal = async (store: string, settings = {}): Promise<string> => {
    const { code, stderr } = await start('master', {
      'master.port': '0',
      'master.storage.dir': store,
      ...settings,
    });
    expect(code).toBe(1);
    expect(stderr).toContain(store);
    return stderr;
  };
  expect(await refusal(live)).toContain('another master is using it');

  // LevelDB rewrites its files at every open, so it is the records that must stay the same.
  await cluster().master.kill();
  const store = copyOf(live);
  const records = async (format?: number): Promise<unknown> => {
    const level = new ClassicLevel<string, Uint8Array>(store, { valueEncoding: 'view' });
    const state = decode('StateRecord', (await level.get(keys.state))!);
    if (format) await level.put(keys.state, encode('StateRecord', { ...state, format }));
    return level
      .iterator()
      .all()
      .finally(() => level.close());
  };
  const ours = await records();
  expect(await refusal(store, { 'cluster.name': 'staging' })).toContain('belongs to cluster "default"');
  expect(await records()).toEqual(ours);
  const newer = await records(999);
  expect(await refusal(store)).toContain('has format 999');
  expect(await records()).toEqual(newer);
});
