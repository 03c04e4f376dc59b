// When a leader must give way, and when it must not.
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { readMetric } from '../../bench/rig/read-metric.ts';
import { roleOf } from '../support/cluster-state.ts';
import { askMaster, masterClient } from '../support/master-client.ts';
import { BridgedNetwork } from '../support/namespaces.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { startGroup } from './fixture.ts';

it('a leader that is cut off together with its etcd member answers nothing from that moment', async () => {
  const network = await BridgedNetwork.create(3);
  onTestFinished(() => network.remove());
  // With no worker and no job nothing is written, so no write can fail in a read's place.
  const group = await startGroup({ namespaces: network.nodes, workers: 0 });
  const leader = await group.settled();
  const master = masterClient(group.addressOf(leader), 20_000);
  onTestFinished(() => master.close());
  await master.call('GetStatus', {});

  const node = network.nodes[leader]!;
  node.cutOff(group.hosts.filter((host) => host !== node.address));
  const answers = await Promise.allSettled([
    master.callOnce('ListApplications', {}),
    master.callOnce('OpenShuffle', { shuffle: '0123456789abcdef-1' }),
    roleOf(group.masters[leader]!),
  ]);
  const refusal = { status: 'rejected', reason: { code: 'UNAVAILABLE' } };
  expect(answers).toMatchObject([refusal, refusal, { value: 'waiting' }]);

  const successor = await group.settled(leader);
  node.reconnect();
  expect(await group.settled()).toBe(successor);
});

it('a leader keeps its term while its event loop is busy, and gives way when that stays stuck', async () => {
  const STALL_FILE = join(temporaryFolder(), 'stalled');
  const hook = new URL('../faults/stall-main-thread.js', import.meta.url).href;
  const group = await startGroup({ workers: 1, env: { STALL_FILE, NODE_OPTIONS: `--import=${hook}` } });
  const leader = await group.settled();
  const terms = () => Promise.all(group.masters.map((one) => readMetric(one, 'shoal_master_terms_total')));
  const stall = async (): Promise<void> => {
    group.masters[leader]!.signal('SIGURG');
    await expect.poll(() => existsSync(STALL_FILE)).toBe(true);
  };
  await using application = await connect({ master: group.address, name: 'steady' });
  const before = await terms();

  // The stall meets a write halfway, and outlasts both the lease and the time for which a write is repeated.
  const stopping = new AbortController();
  const lanes = Array.from({ length: 8 }, async () => {
    while (!stopping.signal.aborted) await application.createShuffle({ partitions: 1 });
  });
  await application.createShuffle({ partitions: 1 });
  await stall();
  await sleep(11_000);
  rmSync(STALL_FILE);
  stopping.abort();
  await Promise.all(lanes);
  expect([await group.settled(), await terms()]).toEqual([leader, before]);

  await stall();
  const successor = await group.settled(leader);
  await askMaster({ address: group.addressOf(successor) }, (master) => master.call('GetStatus', {}));
  rmSync(STALL_FILE);
  expect(await group.settled()).toBe(successor);
  expect(group.masters[leader]!.log).toContain('no longer leading');
});
