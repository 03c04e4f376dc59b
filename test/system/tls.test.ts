import { once } from 'node:events';
import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import http2 from 'node:http2';
import { get } from 'node:https';
import { randomBytes } from 'node:crypto';
import { connect as dial, type ConnectionOptions, type TLSSocket } from 'node:tls';
import { openShuffle } from 'shoal';
import { expect, it } from 'vitest';
import { closedAfterTest, expectFailure, expectRows, type Row, writeMap } from '../sdk/fixture.ts';
import { roundTrip, startSecure } from '../security/fixture.ts';
import { restartMaster, startCluster } from '../support/cluster.ts';
import { Authority } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const IMPATIENT = { 'rpc.timeout': '500ms' };

/** Gives the code with which the master refuses a call to a method that it does not have. */
async function callInResumedSession(address: string, options: ConnectionOptions): Promise<unknown> {
  const first = http2.connect(`https://${address}`, options);
  const [session] = (await once(first.socket, 'session')) as [Buffer];
  first.destroy();
  const second = http2.connect(`https://${address}`, { ...options, session });
  const call = second.request({ ':method': 'POST', ':path': '/none', 'content-type': 'application/grpc' });
  const [headers] = (await once(call.end(), 'response')) as [IncomingHttpHeaders];
  expect((second.socket as TLSSocket).isSessionReused()).toBe(true);
  second.destroy();
  return headers['shoal-code'];
}

function pems(settings: Record<string, string>): ConnectionOptions {
  const read = (name: string) => settings[`tls.${name}.file`] && readFileSync(settings[`tls.${name}.file`]!);
  return { ca: read('ca'), cert: read('cert'), key: read('key') };
}

async function servedName(address: string, options: ConnectionOptions): Promise<unknown> {
  const [host, port] = address.split(':');
  const socket = dial({ host, port: Number(port), ...options });
  await once(socket, 'secureConnect');
  const { subject } = socket.getPeerCertificate();
  socket.destroy();
  return subject.CN;
}

it('carries a job, says what a client lacks, and takes new files without a restart', async () => {
  const authority = new Authority(temporaryFolder());
  const files = authority.issue('first');
  const { cluster, join } = await startSecure({ config: files });
  const config = { 'tls.ca.file': authority.file };
  const app = await join('alice', { config });
  const { handle } = await app.createShuffle({ maps: 1, partitions: 16 });
  const shuffle = closedAfterTest(await openShuffle(handle, { config }));
  // Three times the pool, so that sockets are paused and resumed.
  const rows = Array.from({ length: 2400 }, (_, index): Row => [index % 16, randomBytes(10_000)]);
  await writeMap(shuffle, 0, rows);
  await expectRows(shuffle, [rows]);

  await expectFailure(() => join('alice'), 'INVALID_CONFIG', 'the master uses TLS');
  await expectFailure(() => openShuffle(handle, { config: IMPATIENT }), 'UNAVAILABLE', 'certificate');
  const misnamed = { ...config, ...IMPATIENT, 'tls.serverName': 'other.example' };
  await expectFailure(() => join('alice', { config: misnamed }), 'UNAVAILABLE', 'other.example');

  const daemons = [cluster.master, ...cluster.workers];
  const ports = daemons.flatMap(({ address, httpPort }) => [address, `127.0.0.1:${httpPort}`]);
  const served = async () => new Set(await Promise.all(ports.map((port) => servedName(port, pems(config)))));
  const second = authority.issue('second');
  copyFileSync(second['tls.cert.file'], files['tls.cert.file']);
  await expect
    .poll(async () => (await served()) && cluster.master.log)
    .toContain('keeping the TLS files as before');
  expect(await served()).toEqual(new Set(['first']));
  copyFileSync(second['tls.key.file'], files['tls.key.file']);
  await expect.poll(served).toEqual(new Set(['second']));
  expect(await roundTrip(app)).toHaveLength(1);
});

it('follows a change of authority when it connects again', async () => {
  const [old, next] = [new Authority(temporaryFolder()), new Authority(temporaryFolder())];
  const [files, nextFiles] = [old.issue('daemon'), next.issue('daemon')];
  const { cluster, join } = await startSecure({ config: files });
  const app = await join('alice', { config: { 'tls.ca.file': old.file } });
  for (const key of Object.keys(files) as (keyof typeof files)[]) copyFileSync(nextFiles[key], files[key]);
  await restartMaster(cluster);
  expect(await roundTrip(app)).toHaveLength(1);
});

it('with mutual TLS, serves only certificates of its authority, on every port', async () => {
  const authority = new Authority(temporaryFolder());
  const shared = { 'tls.serverName': 'shoal.example' };
  const config = { ...authority.issue('daemon', 'DNS:shoal.example'), ...shared, 'tls.mutual': true };
  const { cluster, join } = await startSecure({ config });
  const own = authority.issue('client');
  expect(await roundTrip(await join('alice', { config: { ...own, ...shared } }))).toHaveLength(1);

  const trust = { 'tls.ca.file': authority.file };
  const foreign = { ...new Authority(temporaryFolder()).issue('client'), ...trust };
  const servername = shared['tls.serverName'];
  const health = async (files: Record<string, string>): Promise<unknown> => {
    const request = get({
      host: '127.0.0.1',
      port: cluster.master.httpPort,
      path: '/healthz',
      servername,
      ...pems(files),
      agent: false,
    });
    return ((await once(request, 'response')) as [IncomingMessage])[0].resume().statusCode;
  };
  const greeting = async (files: Record<string, string>): Promise<string> => {
    const port = Number(cluster.workers[0]!.address.split(':')[1]);
    for await (const bytes of dial({ host: '127.0.0.1', port, servername, ...pems(files) }))
      return String(bytes);
    throw new Error('it hung up');
  };
  expect([await health(own), (await greeting(own)).slice(0, 4)]).toEqual([200, 'SHOL']);
  for (const files of [trust, foreign]) {
    await expectFailure(
      () => join('alice', { config: { ...files, ...shared, ...IMPATIENT } }),
      'UNAUTHENTICATED',
      "the master needs a client's certificate",
    );
    expect(await callInResumedSession(cluster.address, { servername, ...pems(files) })).toBe(
      'UNAUTHENTICATED',
    );
    await expect(health(files)).rejects.toThrow();
    await expect(greeting(files)).rejects.toThrow();
  }
});

it('names a file that is not what it should be, and a master without TLS', async () => {
  const authority = new Authority(temporaryFolder());
  const [one, other] = [authority.issue('one'), authority.issue('other')];
  const start = (change: object): Promise<unknown> =>
    startCluster({ workers: 0, config: { ...one, ...change } });
  await expect(start({ 'tls.key.file': other['tls.key.file'] })).rejects.toThrow(
    'is not the unencrypted PEM key',
  );
  await expect(start({ 'tls.ca.file': `${authority.file}.absent` })).rejects.toThrow(
    'cannot read rss.tls.ca.file',
  );
  writeFileSync(other['tls.cert.file'], 'nothing');
  await expect(start({ 'tls.ca.file': other['tls.cert.file'] })).rejects.toThrow('holds no PEM certificate');

  const { join } = await startSecure({ workers: 0 });
  const config = { 'tls.ca.file': authority.file, ...IMPATIENT };
  await expectFailure(() => join('alice', { config }), 'UNAVAILABLE', 'it does not use TLS');
});
