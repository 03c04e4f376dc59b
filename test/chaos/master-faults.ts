import { rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../support/cluster-state.ts';
import { etcdPidOf, GroupCluster } from '../support/group-cluster.ts';
import { endure, expectCleanExit, type Fault, type Scene } from './scene.ts';

/** Jobs cannot finish without a master, so their stall includes its time away. A group loses all of its masters. */
async function killAll({ rig: { cluster, masters }, dice }: Scene): Promise<void> {
  await Promise.all(masters.map((master) => master.kill()));
  await sleep(dice.below(500));
  if (cluster instanceof GroupCluster)
    await Promise.all(masters.map((_, index) => cluster.startMaster(index)));
  else await cluster.startMaster();
}

function inGroup(run: (scene: Scene, group: GroupCluster, leader: number) => Promise<void>): Fault['run'] {
  return async (scene) => {
    const group = scene.rig.cluster as GroupCluster;
    await run(scene, group, await group.settled());
  };
}

const kill = inGroup(async (scene, group, leader) => {
  await group.masters[leader]!.kill();
  await endure(scene);
  await group.startMaster(leader);
});

const terminate = inGroup(async (scene, group, leader) => {
  group.masters[leader]!.signal('SIGTERM');
  await expectCleanExit(group.masters[leader]!);
  await endure(scene);
  await group.startMaster(leader);
});

const freeze = inGroup(async (scene, group, leader) => {
  group.masters[leader]!.signal('SIGSTOP');
  await endure(scene);
  group.masters[leader]!.signal('SIGCONT');
});

const partition = inGroup(async (scene, _group, leader) => {
  const node = scene.rig.masterNodes![leader]!;
  node.cutOff();
  await endure(scene);
  node.reconnect();
});

const killEtcd = inGroup(async ({ dice }, group) => {
  const { pid } = dice.pick(group.masters);
  const member = etcdPidOf(pid)!;
  process.kill(member, 'SIGKILL');
  await waitFor('a new etcd', () => (etcdPidOf(pid) ?? member) === member && 'none has started');
});

const loseDisk = inGroup(async (scene, group) => {
  const index = scene.dice.below(group.masters.length);
  await group.masters[index]!.kill();
  await endure(scene);
  rmSync(group.homeOf(index), { recursive: true });
  await group.startMaster(index);
});

export const MASTER_FAULTS: readonly Fault[] = [
  { name: 'master-kill', run: killAll },
  { name: 'leader-kill', run: kill, needs: ['group'] },
  { name: 'leader-sigterm', run: terminate, needs: ['group'] },
  { name: 'leader-sigstop', run: freeze, needs: ['group'] },
  { name: 'leader-partition', run: partition, needs: ['group', 'network'] },
  { name: 'etcd-kill', run: killEtcd, needs: ['group'] },
  { name: 'master-disk-lost', run: loseDisk, needs: ['group'] },
];
