import { execFileSync } from 'node:child_process';
import {
  closeSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  rmSync,
  statSync,
  truncateSync,
} from 'node:fs';
import { stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import type { ObjectStore } from '#common/remote/object-store';
import { openObjectStore } from '#common/remote/open';
import { probe } from '#common/remote/probe';
import { defaultSettings } from '#common/settings/load';
import { shoal } from '../../../../test/support/command.ts';
import { freePort } from '../../../../test/support/ports.ts';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';
import { keysIn, read, soon, storeContract } from './contract.ts';

async function storeAt(root: string): Promise<ObjectStore> {
  const store = (await openObjectStore(defaultSettings({ 'storage.remote': { scheme: 'file', root } })))!;
  onTestFinished(() => store.close());
  return store;
}

async function storeWithObject(bytes: number): Promise<{ root: string; store: ObjectStore }> {
  const root = temporaryFolder();
  const store = await storeAt(root);
  await store.makeFolder('f', soon());
  await store.put('f/a', Buffer.alloc(bytes), soon());
  return { root, store };
}

describe('as any store', () => {
  const place = mkdtempSync(join(tmpdir(), 'shoal-store-'));
  afterAll(() => rmSync(place, { recursive: true }));
  storeContract((prefix) => {
    mkdirSync(join(place, prefix), { recursive: true });
    return storeAt(join(place, prefix));
  });
});

it('never makes its root', async () => {
  const root = join(temporaryFolder(), 'absent');
  await expect(probe(await storeAt(root), 'probes', 30_000)).rejects.toMatchObject({
    code: 'INVALID_CONFIG',
    message: expect.stringContaining(`there is no folder ${root}`) as string,
  });
  expect(existsSync(root)).toBe(false);
});

it('takes nothing for lost or removed at a bare mount point, and writes nothing there', async () => {
  const root = temporaryFolder();
  const store = await storeAt(root);
  const calls = [
    () => read(store, 'f/a'),
    () => keysIn(store, 'f'),
    () => store.remove(['f/a'], soon()),
    () => store.put('f/a', Buffer.alloc(1), soon()),
    () => store.beginUpload('f/a', soon()),
  ];
  for (const call of calls) await expect(call()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
  expect(readdirSync(root)).toEqual([]);
});

it('keeps its folders and files from other users', async () => {
  const { root } = await storeWithObject(1);
  expect(['f', 'f/a'].map((path) => statSync(join(root, path)).mode & 0o777)).toEqual([0o700, 0o600]);
});

it('fails a read of a file that was cut short meanwhile', async () => {
  const { root, store } = await storeWithObject(100);
  const { body } = await store.get('f/a', { from: 0, to: 100 }, soon());
  truncateSync(join(root, 'f/a'), 0);
  await expect(body[Symbol.asyncIterator]().next()).rejects.toThrow('it ends after 0 bytes');
});

it("leaves threads for the local disks while calls hang, and lets go of each call's caller", async () => {
  const { root, store } = await storeWithObject(1);
  const downloads = await Promise.all(
    Array.from({ length: 8 }, async () => {
      const stop = new AbortController();
      return { stop, ...(await store.get('f/a', { from: 0, to: 1 }, stop.signal)) };
    }),
  );
  // To open a pipe that has no writer blocks a thread, as a hung mount does.
  const path = join(root, 'f/a');
  rmSync(path);
  execFileSync('mkfifo', [path]);
  const reads = downloads.map(({ body }) =>
    body[Symbol.asyncIterator]()
      .next()
      .catch((error: unknown) => error),
  );
  try {
    await expect(probe(store, 'probes', 100)).rejects.toThrow('did not answer within 0.1 s');
    // Writes that were given up must not fill the queue.
    for (let count = 0; count < 5000; count++)
      await expect(store.put('f/b', Buffer.alloc(1), AbortSignal.abort())).rejects.toThrow('given up');
    await expect(read(store, 'f/b', { lastBytes: 1 }, AbortSignal.timeout(10))).rejects.toThrow('given up');
    expect((await stat(root)).isDirectory()).toBe(true);
    for (const { stop } of downloads) stop.abort();
    for (const error of await Promise.all(reads)) expect(error).toMatchObject({ code: 'UNAVAILABLE' });
  } finally {
    const writer = openSync(path, 'r+');
    onTestFinished(() => closeSync(writer));
  }
  await probe(store, 'probes', 30_000);
});

it("is checked by shoal doctor on a daemon's host, which leaves nothing in it", async () => {
  const [home, root] = [temporaryFolder(), temporaryFolder()];
  const master = `127.0.0.1:${await freePort()}`;
  const verdict = async (folder: string, role: string): Promise<string | undefined> => {
    const env = { RSS_STORAGE_REMOTE: `file://${folder}` };
    const { stdout } = await shoal(home, ['doctor', '--role', role, '--master', master], env);
    return stdout.split('\n').find((line) => line.includes('object store'));
  };
  const absent = join(root, 'absent');
  expect(
    await Promise.all([verdict(root, 'worker'), verdict(absent, 'master'), verdict(absent, 'client')]),
  ).toEqual([
    expect.stringMatching(/^ok .* written, read, listed and removed/),
    expect.stringMatching(/^failed .* mount the shared file system/),
    undefined,
  ]);
  expect(readdirSync(root)).toEqual([]);
});
