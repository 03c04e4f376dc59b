import { Rig } from '../rig/rig.ts';
import type { Measure } from '../runner/run.ts';
import { timeSteps } from './browser.ts';

/** A real master, among 1,000 workers that send heartbeats but hold no data. */
export const workers: Measure = async (run) => {
  await using rig = await Rig.start(run, () => []);
  await rig.client.run('simulateWorkers', { master: rig.access.master, workers: 1000 });
  return await timeSteps(run, [
    {
      id: 'console-overview',
      title: 'Load the overview: 1,000 workers',
      act: (page) => page.goto(rig.master.httpUrl, { waitUntil: 'commit' }),
      shows: '1,000 of 1,000',
    },
    {
      id: 'console-workers',
      title: 'Open the list of 1,000 workers',
      act: (page) => page.getByRole('link', { name: 'Workers', exact: true }).click(),
      shows: '1–50 of 1,000',
    },
    {
      id: 'console-worker-search',
      title: 'Find one of 1,000 workers by host:port',
      act: (page) => page.getByLabel('Search workers').fill('worker-777.invalid:9092'),
      shows: 'worker-777.invalid:9092',
    },
  ]);
};
