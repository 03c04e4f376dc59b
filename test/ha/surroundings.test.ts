// What a master's own etcd meets on a real host.
import { mkdirSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { httpGet } from '../support/cluster.ts';
import { masterStatus, roleOf } from '../support/cluster-state.ts';
import { etcdPidOf, groupConfig } from '../support/group-cluster.ts';
import { BridgedNetwork } from '../support/namespaces.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { Tmpfs } from '../support/tmpfs.ts';
import { prepareGroup, startGroup } from './fixture.ts';

it("a group forms whatever proxy or etcd the masters' environment names", async () => {
  const proxy = 'http://127.0.0.1:9';
  const names = ['http_proxy', 'HTTP_PROXY', 'https_proxy', 'HTTPS_PROXY', 'all_proxy', 'grpc_proxy'];
  const stray = {
    ...Object.fromEntries(names.map((name) => [name, proxy])),
    no_proxy: '',
    NO_PROXY: '',
    ETCD_NAME: 'other',
    ETCD_FORCE_NEW_CLUSTER: 'true',
    RSS_TOKEN: 'a.b.c',
  };
  const group = await startGroup({ workers: 0, env: { ...stray, GOMAXPROCS: '2' } });
  const environment = readFileSync(`/proc/${etcdPidOf(group.masters[0]!.pid)}/environ`, 'utf8').split('\0');
  expect(environment.filter((line) => line.split('=')[0]! in stray)).toEqual([]);
  expect(environment).toContain('GOMAXPROCS=2');
});

it('a group outlasts a sweep of the temporary folder, also with its data at a long path', async () => {
  const TMPDIR = temporaryFolder();
  const raft = join(temporaryFolder(), 'a long name '.repeat(12).trim());
  const leftover = join(raft, 'n0', 'sockets-before');
  mkdirSync(leftover, { recursive: true });
  const group = await startGroup({ workers: 0, env: { TMPDIR }, config: { 'ha.storage.dir': raft } });
  const sockets = () => readdirSync(join(raft, 'n0')).filter((name) => name !== 'member');
  for (const name of readdirSync(TMPDIR)) rmSync(join(TMPDIR, name), { recursive: true });

  // A master that returns needs new connections to the others' members.
  await group.masters[1]!.kill();
  await group.startMaster(1);
  await group.masters[2]!.kill();
  await group.settled();
  expect(sockets().map((name) => statSync(join(raft, 'n0', name)).mode & 0o777)).toEqual([0o700]);
  await group.masters[0]!.kill('SIGTERM');
  expect(sockets()).toEqual([]);
});

it('a master whose disk is full gives way and says why, and is back by itself once there is room', async () => {
  const disk = new Tmpfs(200);
  onTestFinished(() => disk.remove());
  const group = await prepareGroup();
  const start = () =>
    group.startMaster(0, { ...groupConfig(group.hosts), 'ha.node.id': 'n0', 'ha.storage.dir': disk.path });
  await Promise.all([start(), group.startMaster(1)]);
  await group.startMaster(2);
  for (let leader = await group.settled(); leader !== 0; leader = await group.settled()) {
    await group.masters[leader]!.kill('SIGTERM');
    await group.startMaster(leader);
  }
  await group.startWorker();
  await using application = await connect({ master: group.address, name: 'crowded' });

  const made: string[] = [];
  const create = async () => made.push((await application.createShuffle({ partitions: 1 })).handle.id);

  // What etcd frees as it starts again is taken at once, as by a worker on the same disk.
  const readiness = () => httpGet(group.masters[0]!, '/readyz');
  const deadline = performance.now() + 120_000;
  while (!(await readiness()).body.includes('is full') && performance.now() < deadline) {
    disk.fill();
    await create();
  }
  expect(await readiness()).toEqual({
    status: 503,
    body: expect.stringContaining('the disk of rss.ha.storage.dir is full'),
  });
  await group.settled(0);
  await create();

  disk.free();
  await expect.poll(() => roleOf(group.masters[0]!)).toBe('follower');
  // From here on, there is no quorum without it.
  await group.masters[await group.settled()]!.kill();
  await create();
  expect((await masterStatus(group)).shuffles).toBe(made.length);
});

it('a first start on a full disk names the cause, and leaves nothing in the way of the next', async () => {
  const disk = new Tmpfs(200);
  onTestFinished(() => disk.remove());
  const group = await prepareGroup({ masters: 1, config: { 'ha.storage.dir': disk.path } });
  disk.fill();
  await expect(group.startMaster(0)).rejects.toThrow('the disk of rss.ha.storage.dir is full');
  disk.free();
  await group.startMaster(0);
  expect(await group.settled()).toBe(0);
});

it('a master that lost its disk, and starts while it is cut off, joins by itself afterwards', async () => {
  const network = await BridgedNetwork.create(3);
  onTestFinished(() => network.remove());
  const group = await startGroup({ namespaces: network.nodes, workers: 0 });
  // A clean stop hands Raft's lead to another, which then remembers what this one had stored.
  await group.masters[2]!.kill('SIGTERM');
  await group.startMaster(2);
  await group.settled();
  await group.masters[2]!.kill();
  rmSync(group.homeOf(2), { recursive: true, maxRetries: 5 });

  network.nodes[2]!.cutOff(group.hosts.slice(0, 2));
  await group.startMaster(2);
  network.nodes[2]!.reconnect();
  await expect.poll(() => roleOf(group.masters[2]!), { timeout: 60_000 }).toBe('follower');
});
