// `npm run bench:ray`: Ray Data's sort and group-by through Shoal, against both of Ray's own shuffles.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { python } from '../../test/python/environment.ts';
import { hasLoopbackOnly, rerunOnLoopbackOnly } from '../../test/support/namespaces.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, runSuite } from '../runner/run.ts';

const SHUFFLES = ['default', 'disk', 'one copy', 'two copies'] as const;
const BASELINES = { default: "Ray's own", disk: "Ray's disk shuffle" };

interface Outcome {
  readonly seconds: number;
  readonly digest: string;
}

function measure(job: string, title: string): Measure {
  return async (run) => {
    const interpreter = await python();
    const cluster = await ProcessCluster.start();
    const args = [join(import.meta.dirname, 'ray_jobs.py'), job, cluster.address];
    const driver = spawn(interpreter, args, { stdio: ['pipe', 'pipe', 'inherit'] });
    const ended = once(driver, 'close');
    const lines = createInterface({ input: driver.stdout })[Symbol.asyncIterator]();
    let turn = 0;
    const rounds = await inRounds(run, async () => {
      const outcomes = new Map<string, Outcome>();
      // Each goes first in turn.
      const first = turn++ % SHUFFLES.length;
      for (const shuffle of [...SHUFFLES.slice(first), ...SHUFFLES.slice(0, first)]) {
        driver.stdin.write(`${shuffle}\n`);
        const line = await lines.next();
        if (line.done) throw new Error(`the ${job} has failed with the shuffle "${shuffle}"`);
        outcomes.set(shuffle, JSON.parse(line.value) as Outcome);
      }
      if (new Set([...outcomes.values()].map(({ digest }) => digest)).size > 1)
        throw new Error(`the results of the ${job} differ: ${JSON.stringify([...outcomes])}`);
      return outcomes;
    }).finally(async () => {
      driver.stdin.end();
      await ended;
      await cluster.stop();
    });
    return Object.entries(BASELINES).flatMap(([baseline, against]) =>
      ['one copy', 'two copies'].map((copies) =>
        summarize(
          {
            id: `${job}-${copies.replace(' ', '-')}-${baseline}`,
            title: `${title}, ${copies}`,
            unit: 's',
            better: 'lower',
            against,
            target: baseline === 'default' ? 1 : undefined,
          },
          rounds.map((round) => ({
            value: round.get(copies)!.seconds,
            baseline: round.get(baseline)!.seconds,
          })),
        ),
      ),
    );
  };
}

if (hasLoopbackOnly()) {
  await runSuite('ray', { sort: measure('sort', 'Sort'), groupby: measure('groupby', 'Group by') }, 3);
} else {
  // The packages are installed while there is still a network.
  rerunOnLoopbackOnly({ SHOAL_PYTHON: await python() });
}
