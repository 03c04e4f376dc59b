// `npm run bench:released`: the same work on this tree and on the released commit, in turns.
import { MIB } from '#common/protocol/limits';
import { buildReleased, RELEASED } from '../../test/support/released.ts';
import { memoryPerMap } from '../command/growth.ts';
import { readMetric } from '../rig/read-metric.ts';
import { Rig } from '../rig/rig.ts';
import { bytesOf, workloadOf } from '../rig/workload.ts';
import { type Heading, type Result, summarize } from '../runner/result.ts';
import { inRounds, type Measure, type Run, runSuite } from '../runner/run.ts';

const LARGE = workloadOf(2048 * MIB);
/** Each map has one record for each partition, so each record is a block. */
const TINY = workloadOf(0, { maps: 500, partitions: 2000, recordsPerMap: 2000, recordBytes: 64 });
const BLOCKS = TINY.maps * TINY.partitions;
/** A record's length takes one byte, which is no framing of its block. */
const PAYLOAD_BYTES = bytesOf(TINY) + BLOCKS;

const release = await buildReleased();

/** Each row holds a figure of this tree against the release's, from the same round. */
async function compared<Name extends string>(
  run: Run,
  rows: Record<Name, Pick<Heading, 'title' | 'unit' | 'target'>>,
  measure: (rig: Rig, isWarmUp: boolean) => Promise<Record<NoInfer<Name>, number>>,
): Promise<Result[]> {
  await using before = await Rig.start({ ...run, release });
  await using now = await Rig.start(run);
  const rounds = await inRounds(run, async (isWarmUp) => ({
    before: await measure(before, isWarmUp),
    now: await measure(now, isWarmUp),
  }));
  return (Object.keys(rows) as Name[]).map((id) =>
    summarize(
      { id, ...rows[id], better: 'lower', against: RELEASED },
      rounds.map((round) => ({ value: round.now[id], baseline: round.before[id] })),
    ),
  );
}

const large: Measure = (run) =>
  compared(
    run,
    {
      push: { title: "Push, worker's CPU", unit: 's/GiB' },
      fetch: { title: "Fetch, worker's CPU", unit: 's/GiB', target: 0.4 },
    },
    async (rig, isWarmUp) => {
      const { push, fetch } = await rig.pushAndFetch(LARGE, {}, isWarmUp);
      const gibibytes = bytesOf(LARGE) / 1024 / MIB;
      return { push: push.workerCpuSeconds / gibibytes, fetch: fetch.workerCpuSeconds / gibibytes };
    },
  );

const tiny: Measure = (run) =>
  compared(
    run,
    {
      tiny: { title: "A million tiny blocks, worker's CPU", unit: 's', target: 0.3 },
      pushed: { title: 'Framing of a block, pushed', unit: 'B' },
      stored: { title: 'Framing of a block, stored', unit: 'B' },
      fetched: { title: 'Framing of a block, fetched', unit: 'B' },
    },
    (rig) =>
      rig.withShuffle(TINY, {}, async (target) => {
        const job = { target, workload: TINY };
        const counts = (): Promise<number[]> =>
          Promise.all(
            ['pushed_bytes_total', 'stored_bytes', 'fetched_bytes_total'].map((name) =>
              readMetric(rig.workers[0]!, `shoal_worker_${name}`),
            ),
          );
        const before = await counts();
        const { workerCpuSeconds } = await rig.phase(TINY, async () => {
          await rig.client.run('push', { ...job, atOnce: 8 });
          await rig.client.run('sync', target);
          return (await rig.client.run('fetchEach', job)).length;
        });
        const [pushed, stored, fetched] = (await counts()).map(
          (now, at) => (now - before[at]! - PAYLOAD_BYTES) / BLOCKS,
        );
        return { tiny: workerCpuSeconds, pushed: pushed!, stored: stored!, fetched: fetched! };
      }),
  );

const maps: Measure = async (run) => {
  const [before, now] = [await memoryPerMap({ ...run, release }, 2000), await memoryPerMap(run, 2000)];
  const heading = {
    id: 'maps',
    title: "Worker's memory for a map, 16 directories",
    unit: 'B',
    against: RELEASED,
  };
  return [
    summarize({ ...heading, better: 'lower' }, [
      { value: now.heap + now.outside, baseline: before.heap + before.outside },
    ]),
  ];
};

await runSuite('released', { large, tiny, maps }, 5);
