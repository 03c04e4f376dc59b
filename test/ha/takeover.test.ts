import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { Jobs } from '../chaos/jobs.ts';
import { emptied, healed } from '../support/cluster-state.ts';
import { freeze } from '../support/cluster.ts';
import { BridgedNetwork } from '../support/namespaces.ts';
import { startGroup } from './fixture.ts';
import { History } from './history.ts';

it('a leader that is killed, frozen and cut off loses nothing, repeats nothing and tells nothing stale', async () => {
  const network = await BridgedNetwork.create(3);
  onTestFinished(() => network.remove());
  const group = await startGroup({ namespaces: network.nodes });
  const faults: Record<string, (leader: number) => Promise<() => unknown> | (() => unknown)> = {
    async killed(leader) {
      await group.masters[leader]!.kill();
      return () => group.startMaster(leader);
    },
    frozen: (leader) => freeze(group.masters[leader]!),
    // From its peers alone, so that clients go on asking it.
    'cut off'(leader) {
      const node = network.nodes[leader]!;
      node.cutOff(group.hosts.filter((host) => host !== node.address));
      return () => node.reconnect();
    },
  };

  // The SDK is told only of the master that is killed first.
  await using application = await connect({ master: group.addressOf(await group.settled()), name: 'jobs' });
  const jobs = new Jobs(application, 1);
  const run = async (): Promise<void> => {
    await jobs.start();
    for (const [name, cause] of Object.entries(faults)) {
      const leader = await group.settled();
      const history = await History.begin(group.address);
      await history.advance();
      const end = await cause(leader);
      history.probe(group.addressOf(leader));
      expect(await group.settled(leader), name).not.toBe(leader);
      await Promise.all([history.advance(), jobs.finishRounds(0)]);
      await end();
      await group.settled();
      await history.check();
      await healed(group);
      expect(await readMetric(await group.leader(), 'shoal_master_maps_lost_total')).toBe(0);
    }
    await jobs.stop();
  };
  await Promise.race([run(), jobs.failed]);
  await emptied(group);
});
