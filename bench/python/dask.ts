// `npm run bench:dask`: Dask's merge and sort on Shoal against P2P, also with a Dask worker killed late in the shuffle.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { PACKAGE, python } from '../../test/python/environment.ts';
import { emptied } from '../../test/support/cluster-state.ts';
import { hasLoopbackOnly, rerunOnLoopbackOnly } from '../../test/support/namespaces.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, runSuite } from '../runner/run.ts';

const SIZE_MIB = Number(process.env.SHOAL_BENCH_MIB ?? 2048);
const WARM_UP_MIB = 256;
/** With no copies, it is P2P's turn. */
const CONTENDERS = [0, 1, 2];

interface Outcome {
  readonly seconds: number;
  readonly digest: string;
}

function measure(job: 'merge' | 'sort', kill: boolean): Measure {
  return async (run) => {
    const cluster = await ProcessCluster.start();
    const program = join(PACKAGE, '../bench/python/dask_jobs.py');
    const dask = spawn(await python(), [program, cluster.address, run.folder], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    const ended = once(dask, 'close');
    const lines = createInterface({ input: dask.stdout })[Symbol.asyncIterator]();

    async function time(copies: number, isWarmUp: boolean): Promise<Outcome> {
      const size = isWarmUp ? { size_mib: WARM_UP_MIB, kill: false } : { size_mib: SIZE_MIB, kill };
      dask.stdin.write(`${JSON.stringify({ job, copies, whole: isWarmUp, ...size })}\n`);
      const line = await lines.next();
      if (line.done) throw new Error(`Dask's ${job} has failed`);
      await emptied(cluster);
      return JSON.parse(line.value) as Outcome;
    }

    try {
      const rounds = await inRounds(run, async (isWarmUp) => {
        const outcomes = [];
        for (const copies of CONTENDERS) outcomes.push(await time(copies, isWarmUp));
        if (new Set(outcomes.map(({ digest }) => digest)).size > 1)
          throw new Error(`Dask's ${job} gives other rows on Shoal than on P2P`);
        return outcomes.map(({ seconds }) => seconds);
      });
      return CONTENDERS.slice(1).map((copies) =>
        summarize(
          {
            id: `dask-${job}${kill ? '-killed' : ''}-${SIZE_MIB}-${copies}`,
            title: `Dask ${job} of ${SIZE_MIB} MiB${kill ? ', worker killed' : ''}: ${copies === 1 ? 'one copy' : 'two copies'}`,
            unit: 's',
            better: 'lower',
            against: 'P2P',
            target: kill ? 0.6 : 1,
          },
          rounds.map((seconds) => ({ value: seconds[copies]!, baseline: seconds[0] })),
        ),
      );
    } finally {
      dask.stdin.end();
      await ended;
      await cluster.stop();
    }
  };
}

if (hasLoopbackOnly()) {
  const measures = {
    merge: measure('merge', false),
    sort: measure('sort', false),
    'merge-killed': measure('merge', true),
    'sort-killed': measure('sort', true),
  };
  await runSuite('dask', measures, 3);
} else {
  // The packages are installed while there is still a network.
  rerunOnLoopbackOnly({ SHOAL_PYTHON: await python() });
}
