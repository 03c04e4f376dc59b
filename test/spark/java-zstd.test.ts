// The Java client and zstd where something is lacking: the library, or a master or a client that knows the codec.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { reusedCluster, writtenShuffle } from '../faults/fixture.ts';
import { Dataset } from '../support/dataset.ts';
import { buildReleased, buildReleasedJar } from '../support/released.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { type JavaPeer, type PeerOptions, startJavaPeer } from './support/java-peer.ts';

const ZSTD = { 'rss.compression.codec': 'zstd' };
const data = new Dataset({ maps: 1, partitions: 2, records: 200, recordBytes: 5000 });
const cluster = reusedCluster({ workers: 2 });

async function peer(options: PeerOptions): Promise<JavaPeer> {
  const { java, stop } = await startJavaPeer([], options);
  onTestFinished(stop);
  return java;
}

async function writeAndRead(java: JavaPeer, config: object): Promise<unknown> {
  await java('open', { config, data: data.shape });
  await java('begin', { map: 0 });
  for (const step of ['write', 'commit', 'pin']) await java(step);
  return java('read');
}

it('without zstd-jni, LZ4 works, and zstd names the missing jar', async () => {
  const java = await peer({ without: 'zstd-jni' });
  const config = { 'rss.master.address': cluster().address };
  const refusal = { code: 'UNSUPPORTED', message: expect.stringMatching(/needs .*zstd-jni/) as unknown };
  expect(await writeAndRead(java, config)).toBe(data.total);
  await expect(writeAndRead(java, { ...config, ...ZSTD })).rejects.toMatchObject(refusal);

  const { handle } = await writtenShuffle(cluster(), data, ZSTD);
  await java('open', { config, data: data.shape, id: handle.id });
  await java('pin');
  await expect(java('read')).rejects.toMatchObject(refusal);
});

it('the released client is told to upgrade when it opens a zstd shuffle', async () => {
  const java = await peer({ clientJar: await buildReleasedJar() });
  const { handle } = await writtenShuffle(cluster(), data, ZSTD);
  const config = { 'rss.master.address': cluster().address };
  await expect(java('open', { config, data: data.shape, id: handle.id })).rejects.toMatchObject({
    code: 'UNSUPPORTED',
    message: expect.stringMatching(/compressed with zstd.*upgrade the client/) as unknown,
  });
});

it('a released master gives an LZ4 shuffle, and the client warns', async () => {
  const { executable } = await buildReleased();
  const old = await ProcessCluster.start({ workers: 1, executable });
  onTestFinished(() => old.stop());
  const folder = temporaryFolder();
  const [log, logging] = [join(folder, 'log'), join(folder, 'log4j2.properties')];
  const appender = ['type = File', 'name = file', `fileName = ${log}`].map(
    (line) => `appender.file.${line}\n`,
  );
  writeFileSync(logging, `${appender.join('')}rootLogger = warn, file\n`);
  // Without the library, any zstd batch would fail the job.
  const java = await peer({ without: 'zstd-jni', flags: [`-Dlog4j2.configurationFile=${logging}`] });
  expect(await writeAndRead(java, { 'rss.master.address': old.address, ...ZSTD })).toBe(data.total);
  expect(readFileSync(log, 'utf8').match(/uses lz4: a Shoal master is too old/g)).toHaveLength(1);
});
