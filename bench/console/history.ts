import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { chromium, type Page } from 'playwright-core';
import { issueId } from '#common/protocol/ids';
import { MIB } from '#common/protocol/limits';
import type { JobRecord } from '#common/protocol/messages';
import { ProcessCluster } from '#daemon/local/process-cluster';
import { noFigures } from '#master/history/figures';
import { FinishedJobs } from '#master/history/finished-jobs';
import { SHUFFLES_KEPT } from '#master/history/job-log';
import { Outbox } from '#master/history/outbox';
import { LevelArchive } from '#master/store/level-archive';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure } from '../runner/run.ts';

const JOBS = 100_000;
/** This job has as many shuffles as a page can show. */
const LARGE = 31_415;
const STATE = '0123456789abcdef';
const TITLES = {
  load: 'From a restart of the master to its first list of',
  list: 'Opening the list of',
  search: "Finding an engine's id among",
  job: `Opening a job of ${SHUFFLES_KEPT} shuffles among`,
};

/** Times the console's history in Chromium, from the user's act until the answer shows. */
export const history: Measure = async (run) => {
  const directory = join(run.folder, 'history-master');
  await fill(join(directory, 'history'));
  const launch = { config: { 'master.storage.dir': directory } };
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  await using browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  const cluster = await ProcessCluster.start({ workers: 0 });
  try {
    const rounds = await inRounds(run, async () => {
      await cluster.master.kill();
      const load = await timed(async () => {
        const { httpUrl } = await cluster.startMaster(launch);
        const { total } = (await (await fetch(`${httpUrl}/api/v1/history`)).json()) as { total?: number };
        if (total !== JOBS) throw new Error(`the history has ${total} jobs, not ${JOBS}`);
      });
      await using page = await browser.newPage();
      const list = await timed(async () => {
        await page.goto(`${cluster.master.httpUrl}/#/history`);
        await shows(page, 'main', 'of 100,000');
      });
      const search = await timed(async () => {
        await page.getByRole('searchbox').fill(engineIdOf(LARGE));
        await shows(page, 'tbody', engineIdOf(LARGE));
      });
      const job = await timed(async () => {
        await page.locator('tbody a').click();
        await shows(page, '.timeline', `Stage ${SHUFFLES_KEPT - 1}`);
      });
      return { load, list, search, job };
    });
    return (Object.keys(TITLES) as (keyof typeof TITLES)[]).map((step) =>
      summarize(
        {
          id: `console.history.${step}`,
          title: `${TITLES[step]} 100,000 finished jobs`,
          unit: 'ms',
          better: 'lower',
        },
        rounds.map((round) => ({ value: round[step] })),
      ),
    );
  } finally {
    await cluster.stop();
  }
};

/** Playwright's own waits look less and less often, which would round the times up. */
async function shows(page: Page, selector: string, hasText: string): Promise<void> {
  const deadline = performance.now() + 30_000;
  while ((await page.locator(selector, { hasText }).count()) === 0) {
    if (performance.now() > deadline) throw new Error(`the page did not show ${hasText}`);
    await setTimeout(10);
  }
}

async function timed(work: () => Promise<void>): Promise<number> {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/** Running so many jobs would take minutes, so their records go straight through the master's own writer. */
async function fill(directory: string): Promise<void> {
  const archive = new LevelArchive(directory, {});
  const outbox = new Outbox(archive);
  const finished = new FinishedJobs(outbox, { maxCount: JOBS, maxBytes: Infinity });
  const firstMs = Date.now() - JOBS * 5000;
  for (let index = 0; index < JOBS; index++) {
    finished.put(recordOf(index, firstMs + index * 5000));
    if (index % 100 === 99) while (!outbox.empty) await outbox.writeSome(() => Promise.resolve());
  }
  await archive.close();
}

function engineIdOf(index: number): string {
  return `application_1767225600000_${String(index).padStart(6, '0')}`;
}

function recordOf(index: number, endedMs: number): JobRecord {
  const count = index === LARGE ? SHUFFLES_KEPT : 3;
  const startedMs = endedMs - count * 10_000;
  const figures = { ...noFigures(), bytes: (1 + (index % 997)) * MIB, records: 1000 * index };
  const shuffles = Array.from({ length: count }, (_, at) => ({
    id: issueId(STATE, JOBS + 1 + at),
    name: '',
    origin: { stage: `Stage ${at}`, callSite: 'reduceByKey at Orders.scala:42' },
    partitions: 200,
    maps: 100,
    startedMs: startedMs + at * 10_000,
    writtenMs: startedMs + at * 10_000 + 8000,
    endedMs,
    figures,
    skew: null,
    measured: true,
  }));
  const job = {
    key: issueId(STATE, index + 1),
    id: `job-${index}`,
    name: `nightly-${index % 500}`,
    user: `team-${index % 40}`,
    origin: { engine: 'Spark 3.5.1', id: engineIdOf(index), user: 'etl' },
    state: 'finished',
    startedMs,
    endedMs,
    durationMs: endedMs - startedMs,
    shuffles: count,
    figures,
    fallbacks: null,
    cause: '',
  };
  return { job, shuffles, otherShuffles: 0, otherFigures: null };
}
