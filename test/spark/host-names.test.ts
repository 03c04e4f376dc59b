// The Java client, with names that only its own hosts file knows. Giving it one needs root.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import type { Config } from '#daemon/local/daemon-process';
import { startCluster } from '../support/cluster.ts';
import { freePort } from '../support/ports.ts';
import { Authority } from '../support/credentials.ts';
import { Dataset } from '../support/dataset.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { type JavaPeer, startJavaPeer } from './support/java-peer.ts';
import { relay } from './support/relay.ts';

const [MASTER, WORKER] = ['shoal_master_1', 'shoal_worker_1.shoal_default.test'];
const data = new Dataset({ maps: 1, records: 100 });

/** The system's own resolver reads it, so the JVM's cache behaves as it does with DNS. */
class HostsFile {
  readonly wrapper: string[];
  readonly #file: string;

  constructor(address: string) {
    const folder = temporaryFolder();
    this.#file = join(folder, 'hosts');
    this.point(address);
    writeFileSync(join(folder, 'nsswitch.conf'), 'passwd: files\nhosts: files\n');
    const mounts = ['hosts', 'nsswitch.conf'].map((name) => `mount --bind "$0/${name}" /etc/${name}`);
    this.wrapper = ['unshare', '--mount', 'sh', '-c', [...mounts, 'exec "$@"'].join(' && '), folder];
  }

  point(address: string): void {
    writeFileSync(this.#file, `127.0.0.1 localhost\n${address} ${MASTER} ${WORKER} other_master\n`);
  }
}

async function startNamed(hosts: HostsFile, config: Config = {}, workerConfig: Config = {}) {
  const cluster = await startCluster({ workers: 0, config });
  const named = { 'advertise.host': WORKER, ...workerConfig };
  await cluster.startWorker(0, { config: named, wrapper: hosts.wrapper });
  const { java, stop } = await startJavaPeer(hosts.wrapper);
  onTestFinished(stop);
  return { java, port: Number(cluster.address.split(':')[1]) };
}

async function roundTrip(java: JavaPeer): Promise<unknown> {
  for (const step of ['begin', 'write', 'commit', 'pin']) await java(step, { map: 0 });
  return java('read');
}

test('names that move away from a silent address are followed, long before the JVM forgets them', async () => {
  const hosts = new HostsFile('127.0.0.2');
  const [pushPort, fetchPort] = [await freePort(), await freePort()];
  const { java, port } = await startNamed(
    hosts,
    {},
    { 'pushserver.port': pushPort, 'fetchserver.port': fetchPort },
  );
  const { silence } = await relay('127.0.0.2', [port, pushPort, fetchPort]);
  await relay('127.0.0.3', [port, pushPort, fetchPort]);
  const patience = { 'rss.rpc.timeout': '10s', 'rss.fetch.chunk.timeout': '8s' };
  await java('open', {
    config: { 'rss.master.address': `${MASTER}:${port}`, ...patience },
    data: data.shape,
  });
  expect(await roundTrip(java)).toBe(data.total);

  hosts.point('127.0.0.3');
  silence();
  await java('pin');
  expect(await java('read')).toBe(data.total);
});

test('with TLS, a name with an underscore must be in a certificate of the right authority', async () => {
  const folder = temporaryFolder();
  const authority = new Authority(folder);
  const files = authority.issue('daemon', `IP:127.0.0.1,DNS:${MASTER},DNS:*.shoal_default.test`);
  const { java, port } = await startNamed(new HostsFile('127.0.0.1'), files);
  const open = (host: string, config?: Config): Promise<unknown> =>
    java('open', {
      config: { 'rss.master.address': `${host}:${port}`, 'rss.tls.ca.file': authority.file, ...config },
      data: data.shape,
    });
  await open(MASTER);
  expect(await roundTrip(java)).toBe(data.total);
  await open('other_master', { 'rss.tls.serverName': MASTER });
  expect(await roundTrip(java)).toBe(data.total);

  const brief = { 'rss.rpc.timeout': '2s' };
  await expect(open('other_master', brief)).rejects.toThrow('No name matching other_master');
  await expect(open(MASTER, { ...brief, 'rss.tls.serverName': `a.${WORKER}` })).rejects.toThrow(
    'No name matching',
  );
  const stranger = { ...brief, 'rss.tls.ca.file': new Authority(folder, 'stranger').file };
  await expect(open(MASTER, stranger)).rejects.toThrow('certification path');
});
