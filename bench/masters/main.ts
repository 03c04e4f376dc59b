// `npm run bench:masters`: a group of three masters on this machine, with default settings.
import { GroupCluster } from '../../test/support/group-cluster.ts';
import { type Measure, runMeasures } from '../measures.ts';
import { MEASURES } from './measures.ts';

function onGroup(measure: (group: GroupCluster, rounds: number) => Promise<string>): Measure {
  return async (_folder, rounds) => {
    const group = await GroupCluster.prepare();
    try {
      await group.start();
      return await measure(group, rounds);
    } catch (error) {
      for (const master of group.masters) console.error(master.log.slice(-3000));
      throw error;
    } finally {
      await group.stop();
    }
  };
}

await runMeasures(
  'masters',
  Object.fromEntries(Object.entries(MEASURES).map(([name, one]) => [name, onGroup(one)])),
  5,
);
