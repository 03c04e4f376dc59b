import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Etcd3 } from 'etcd3';
import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { masterStatus } from '../support/cluster-state.ts';
import { isAlive, ROOT, run, shoal } from '../support/command.ts';
import { Dataset } from '../support/dataset.ts';
import { etcdPidOf, groupConfig, privateHost, SERVICE } from '../support/group-cluster.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { prepareGroup, sharedEtcd, startGroup } from './fixture.ts';

const external = sharedEtcd();

it('the scripts start three masters on one host, and stop them', async () => {
  const [home, host] = [temporaryFolder(), privateHost()];
  const nodes = [0, 1, 2];
  const config = {
    ...groupConfig(nodes.map((node) => `${host}:${9872 + node}`)),
    'master.prometheus.metric.port': 0,
  };
  mkdirSync(join(home, 'conf'));
  const lines = Object.entries(config).map(([key, value]) => `rss.${key} ${value}\n`);
  writeFileSync(join(home, 'conf', 'rss-defaults.conf'), lines.join(''));
  const script = (name: string, node: number) =>
    run(join(ROOT, 'sbin', name), [String(node + 1)], {
      env: { RSS_HOME: home, RSS_HA_NODE_ID: `n${node}`, RSS_MASTER_PORT: String(9097 + node) },
    });
  const stopAll = () => Promise.all(nodes.map((node) => script('stop-master.sh', node)));
  onTestFinished(async () => void (await stopAll()));

  expect((await shoal(home, ['config'])).stdout).toMatch(
    /^rss\.ha\.address\.test\.n2 +\S+:9874 .*rss-defaults/m,
  );
  expect(await script('start-master.sh', 0)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('waiting for its peers'),
  });
  for (const node of [1, 2]) {
    expect(await script('start-master.sh', node)).toMatchObject({
      code: 0,
      stdout: expect.not.stringContaining('waiting'),
    });
  }
  for (const node of nodes) {
    const { stdout } = await shoal(home, ['status', '--master', `${host}:${9097 + node}`]);
    expect(stdout.match(/(?<=^n\d +\S+:909\d +)\w+/gm)?.sort()).toEqual(['follower', 'follower', 'leader']);
  }

  const pids = nodes.map((node) => Number(readFileSync(join(home, 'pids', `shoal-master-${node + 1}.pid`))));
  const members = pids.map((pid) => etcdPidOf(pid)!);
  expect(members.filter(isAlive)).toHaveLength(3);
  expect(await stopAll()).toMatchObject(nodes.map(() => ({ code: 0 })));
  expect([...pids, ...members].filter(isAlive)).toEqual([]);
});

it('a start names a missing etcd, and settings that differ from those of a running node', async () => {
  const group = await prepareGroup();
  const own = { ...groupConfig(group.hosts), 'ha.node.id': 'n1' };
  await expect(group.startMaster(1, { ...own, 'ha.etcd.program': 'no-such-etcd' })).rejects.toThrow(
    /no-such-etcd.*apt-get install etcd-server/,
  );
  await expect(group.startMaster(1, groupConfig(group.hosts))).rejects.toThrow(/with rss\.ha\.node\.id/);
  await group.startMaster(0);
  await expect(group.startMaster(1, { ...own, [`ha.address.${SERVICE}.n2`]: privateHost() })).rejects.toThrow(
    /rss\.ha\.address\.test\.n2 is .* but node n0 has it at/,
  );
  const fewer = { ...groupConfig(group.hosts.slice(0, 2)), 'ha.node.id': 'n1' };
  await expect(group.startMaster(1, fewer)).rejects.toThrow(/rss\.ha\.nodes\.test lacks test\.n2/);
});

it('two groups share an existing etcd, each under its own prefix', async () => {
  const on = (id: string) => ({
    'ha.enable': true,
    'ha.service.id': id,
    'ha.etcd.endpoints': `${privateHost()},${external}`,
  });
  const [one, other] = await Promise.all([
    startGroup({ masters: 2, workers: 1, config: on('a') }),
    startGroup({ masters: 1, workers: 0, config: on('ab') }),
  ]);
  expect(one.masters.map(({ pid }) => etcdPidOf(pid))).toEqual([undefined, undefined]);
  const data = new Dataset();
  await using application = await connect({ master: one.addressOf(0), name: 'external' });
  const shuffle = await application.createShuffle(data.dimensions);
  await data.commit(shuffle, [0]);
  await (await one.leader()).kill();
  await data.commit(shuffle, [1, 2]);
  expect(await data.check(shuffle)).toBe(data.total);
  expect(await masterStatus(other)).toMatchObject({ applications: [], workers: [] });

  const etcd = new Etcd3({ hosts: external });
  onTestFinished(() => etcd.close());
  const prefixes = (await etcd.getAll().keys()).map((key) => key.split('/', 3).join('/'));
  expect([...new Set(prefixes)]).toEqual(['/shoal/a', '/shoal/ab']);
});
