import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { type AddressInfo, connect as dial, createServer, type Socket } from 'node:net';
import { dirname, join } from 'node:path';
import { build } from 'esbuild';
import { connect } from 'shoal';
import { describe, expect, it, onTestFinished } from 'vitest';
import { background, ROOT } from '../support/command.ts';
import { askMaster } from '../support/master-client.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { closedAfterTest, expectFailure, readTexts, sharedCluster } from './fixture.ts';

const PROGRAM = join(ROOT, 'test/sdk/compute-for-ever.js');
const cluster = sharedCluster({ workers: 1 });

async function liveApplications(): Promise<string[]> {
  const { applications } = await askMaster(cluster, (master) => master.call('GetStatus', {}));
  return applications.map(({ name }) => name).sort();
}

async function bundled(): Promise<string> {
  const folder = temporaryFolder();
  const [outfile, external] = [join(folder, 'task.mjs'), ['@node-rs/crc32', 'lz4-napi']];
  const js = "const require = (await import('node:module')).createRequire(import.meta.url);";
  const style = { format: 'esm', minify: true, keepNames: true, banner: { js } } as const;
  await build({ entryPoints: [PROGRAM], outfile, bundle: true, platform: 'node', external, ...style });
  for (const name of external) {
    mkdirSync(dirname(join(folder, 'node_modules', name)), { recursive: true });
    symlinkSync(join(ROOT, 'node_modules', name), join(folder, 'node_modules', name));
  }
  return outfile;
}

it('is renewed for a busy process however it was started, until that dies', async () => {
  const preload = join(temporaryFolder(), 'preload.cjs');
  writeFileSync(
    preload,
    "if (!require('node:worker_threads').isMainThread) throw new Error('loaded again');",
  );
  const starts = {
    bundled: [await bundled()],
    evaluated: ['--input-type=module', '--eval', readFileSync(PROGRAM, 'utf8'), 'program'],
    preloaded: ['--require', preload, PROGRAM],
  };
  const env = { NODE_OPTIONS: `--require ${JSON.stringify(preload)}` };
  const jobs = Object.entries(starts).map(([name, args]) =>
    background(process.execPath, [...args, cluster.address, name], { cwd: ROOT, env }),
  );
  for (const job of jobs) await expect.poll(() => job.output()).toBe('joined\n');
  // This one expires after theirs would have.
  await (await connect({ master: cluster.address, name: 'left', ttlMs: 3000 })).close();
  await expect.poll(liveApplications).not.toContain('left');
  expect(await liveApplications()).toEqual(Object.keys(starts));

  for (const { pid } of jobs) process.kill(pid, 'SIGKILL');
  await expect.poll(liveApplications).toEqual([]);
});

describe('a lease that fails', () => {
  /** A way to the master that can be shut. */
  async function gate(): Promise<{ address: string; setOpen: (open: boolean) => void }> {
    const [host, port] = cluster.address.split(':');
    const sockets: Socket[] = [];
    let isOpen = true;
    const server = createServer((near) => {
      if (!isOpen) return void near.destroy();
      const far = dial(Number(port), host);
      for (const socket of [near, far]) sockets.push(socket.on('error', () => socket.destroy()));
      near.pipe(far).pipe(near);
    });
    onTestFinished(() => void server.close());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    return {
      address: `127.0.0.1:${(server.address() as AddressInfo).port}`,
      setOpen(open) {
        isOpen = open;
        for (const socket of sockets.splice(0)) socket.destroy();
      },
    };
  }

  it('is warned of, and once it has run out is given as the cause by every call', async () => {
    const warnings: string[] = [];
    const hear = ({ message }: Error): void => void warnings.push(message);
    process.on('warning', hear);
    onTestFinished(() => void process.off('warning', hear));
    const { address, setOpen } = await gate();
    const app = closedAfterTest(await connect({ master: address, name: 'cut off', ttlMs: 2000 }));
    const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
    const writer = shuffle.writer(0);

    setOpen(false);
    await expect
      .poll(() => warnings.join())
      .toMatch(/lease of application .* cannot be renewed.*127\.0\.0\.1/);
    await expect.poll(liveApplications).not.toContain('cut off');
    setOpen(true);
    const cause = /has expired; its lease could not be renewed for .* s: cannot reach the master/;
    await expect
      .poll(() =>
        Promise.resolve()
          .then(() => writer.write(0, Buffer.alloc(1)))
          .catch(String),
      )
      .toMatch(cause);
    for (const call of [() => app.shuffles(), () => shuffle.writer(0), () => readTexts(shuffle)])
      await expectFailure(call, 'NOT_FOUND', cause);
    expect(warnings.filter((text) => text.includes('lease'))).toHaveLength(1);
    await shuffle.delete();
    await app.delete();
  });
});
