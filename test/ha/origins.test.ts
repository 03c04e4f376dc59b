import { expect, it } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { askMaster } from '../support/master-client.ts';
import { startGroup } from './fixture.ts';

it('a new leader knows origins and fall-backs, counts none again, and links to its own console', async () => {
  const group = await startGroup();
  const origin = { engine: 'Spark 4.0.1', id: 'app-7', user: 'etl' };
  const stage = { stage: '3', callSite: 'count at job.py:9' };
  await askMaster(group, async (master) => {
    const joining = { id: 'job', name: 'job' };
    const { application } = await master.call('JoinApplication', { ...joining, origin });
    await master.call('CreateShuffle', {
      application,
      token: 't',
      partitions: 1,
      copies: 1,
      minCopies: 1,
      origin: stage,
    });
    await master.call('RenewApplication', { application, fallbacks: { noCapacity: 2 } });

    const first = await group.settled();
    await group.masters[first]!.kill();
    const leader = group.masters[await group.settled(first)]!;
    const { shuffles } = await master.call('ListShuffleStatuses', { search: 'APP-7' });
    expect(shuffles).toMatchObject([{ origin: stage, applicationOrigin: origin }]);
    await master.call('RenewApplication', { application, fallbacks: { noCapacity: 3 } });
    expect(await readMetric(leader, 'shoal_master_fallbacks_total')).toBe(1);
    const lease = await master.call('JoinApplication', joining);
    expect(lease.console).toBe(`${leader.httpUrl}/#/applications/${application}`);
  });
});
