// The Python package as a user installs it, and beside the Java client. Its own tests are in python/tests.
import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { startJavaPeer } from '../spark/support/java-peer.ts';
import { ROOT, runTool } from '../support/cache.ts';
import { startCluster } from '../support/cluster.ts';
import { Dataset } from '../support/dataset.ts';
import { replaceWorkers } from '../support/elastic.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const COPY = `
import sys, shoal
master, handle, maps = sys.argv[1], sys.argv[2], int(sys.argv[3])
with shoal.open_shuffle(handle, master=master) as source, shoal.connect(master) as app:
    copy = app.shuffle(maps=maps, partitions=source.partitions)
    for index in range(maps):
        with copy.writer(index) as writer:
            for partition in range(source.partitions):
                for record in source.read(partition, maps=range(index, index + 1)):
                    writer.write(partition, record)
    print(copy.id)
`;

test('a wheel from the git URL installs with no compiler, and reads and writes what Java does, through the tier', async () => {
  const folder = temporaryFolder();
  const bin = join(folder, 'venv', 'bin');
  await runTool('python3', ['-m', 'venv', join(folder, 'venv')]);
  // No compiler, Node or JVM is on this path.
  const python = async (...args: string[]): Promise<string> =>
    (
      await promisify(execFile)(join(bin, 'python'), args, {
        cwd: folder,
        env: { ...process.env, PATH: bin },
      })
    ).stdout;
  await runTool('sh', ['-c', 'ln -s "$(command -v git)" "$0"', bin]);
  await python('-m', 'pip', 'wheel', '--no-deps', `git+file://${ROOT}#subdirectory=python`);
  const wheels = readdirSync(folder).filter((name) => name.endsWith('.whl'));
  expect(wheels).toEqual([expect.stringMatching(/^shoal_shuffle-.*-py3-none-any\.whl$/)]);
  await python('-m', 'pip', 'install', '--only-binary', ':all:', ...wheels);

  const cluster = await startCluster({
    config: { 'rss.storage.remote': pathToFileURL(temporaryFolder()).href },
  });
  const data = new Dataset({ maps: 2 });
  const { java, stop } = await startJavaPeer();
  onTestFinished(stop);
  const open = { config: { 'rss.master.address': cluster.address }, data: data.shape };
  const handle = (await java('open', open)) as string;
  for (const map of [0, 1]) for (const step of ['begin', 'write', 'commit']) await java(step, { map });
  await replaceWorkers(cluster);
  const copy = await python('-c', COPY, cluster.address, handle, '2');
  await replaceWorkers(cluster);
  await java('open', { ...open, id: copy.trim() });
  await java('pin');
  expect(await java('read')).toBe(data.total);
});
