// `npm run bench:spark`: the same Spark jobs on built-in shuffle, on Shoal and on its peers, in turns.
import { isDeepStrictEqual } from 'node:util';
import { Command, InvalidArgumentError, Option } from 'commander';
import { MIB } from '#common/protocol/limits';
import { integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { NEWEST } from '../../test/spark/support/matrix.ts';
import { type Result, summarize } from '../runner/result.ts';
import { type ReportFlags, type Run, runAndReport, withReportOptions } from '../runner/run.ts';
import { Contender, type Setup, type Timing, type Variant, VARIANTS } from './contender.ts';
import { type Job, JOBS } from './jobs.ts';

interface Plan extends Setup, ReportFlags {
  readonly jobs: string[];
  readonly variants: Variant[];
  readonly warmUps: number;
  readonly scale: number;
}

interface Figure {
  readonly unit: string;
  /** It is held against that of each of these variants. */
  readonly against: readonly Variant[];
  readonly of: (timing: Timing) => number;
}

const PEERS = ['released', 'celeborn'] as const;
const FIGURES: Record<string, Figure> = {
  wall: { unit: 's', against: ['built-in', ...PEERS], of: (one) => one.wallSeconds },
  CPU: { unit: 's', against: ['built-in'], of: (one) => one.sparkCpuSeconds + one.daemonCpuSeconds },
  "workers' CPU": { unit: 's', against: PEERS, of: (one) => one.workerCpuSeconds },
  "workers' memory": { unit: 'MiB', against: PEERS, of: (one) => one.workerPeakBytes / MIB },
  shuffled: { unit: 'MiB', against: [], of: (one) => one.shuffledBytes / MIB },
  stored: { unit: 'MiB', against: PEERS, of: (one) => one.storedBytes / MIB },
};

const count = parsedAs(integer(1));

function factor(text: string): number {
  if (Number(text) > 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('Expected a positive number, such as 0.5.');
}

function addSetting(text: string, conf: Setup['conf']): Setup['conf'] {
  const [, key, value] = /^(spark\.[^=]+)=(.*)$/.exec(text) ?? [];
  if (key === undefined || value === undefined) throw new InvalidArgumentError('Expected spark.KEY=VALUE.');
  return { ...conf, [key]: value };
}

function readPlan(): Plan {
  const names = JOBS.map(({ name }) => name);
  const usual = ['built-in', 'one-copy', 'two-copies', ...(process.env.CELEBORN_HOME ? ['celeborn'] : [])];
  return withReportOptions(new Command('npm run bench:spark --'), 3)
    .addOption(new Option('--jobs <job...>', 'what to run').choices(names).default(names, 'all'))
    .addOption(new Option('--variants <variant...>', 'what to run it on').choices(VARIANTS).default(usual))
    .option('--warm-ups <count>', 'runs before those, which are discarded', parsedAs(integer(0)), 1)
    .option('--scale <factor>', 'multiplies the data, but not the maps or partitions', factor, 1)
    .option('--spark <version>', "Spark's version", NEWEST)
    .option('--executors <count>', 'executors of 2 GiB', count, 2)
    .option('--cores <count>', 'cores of each executor', count, 1)
    .option('--conf <key=value>', 'a Spark setting for every variant; may be repeated', addSetting, {})
    .parse()
    .opts<Plan>();
}

async function race(job: Job, contenders: readonly Contender[], { rounds, signal }: Run): Promise<Result[]> {
  const samples = new Map(contenders.map(({ variant }) => [variant, [] as Timing[]]));
  for (const { spark } of contenders) await job.prepare?.(spark, plan.scale);
  let expected: unknown;
  for (let round = 0; round < plan.warmUps + rounds; round++) {
    signal.throwIfAborted();
    const timed = round >= plan.warmUps;
    // The order rotates, so that none always runs while the same other's JIT compiler winds down.
    const first = round % contenders.length;
    for (const contender of [...contenders.slice(first), ...contenders.slice(0, first)]) {
      const { variant } = contender;
      const { result, sample } = await contender.measure(job, plan.scale);
      expected ??= result;
      if (!isDeepStrictEqual(result, expected))
        throw new Error(`${job.name} gave another result on ${variant}`);
      if (timed) samples.get(variant)!.push(sample);
      console.error(
        `${job.name} on ${variant}: ${sample.wallSeconds.toFixed(1)} s${timed ? '' : ' (warm-up)'}`,
      );
    }
  }
  return resultsOf(job.name, samples);
}

/** Every variant is held against built-in shuffle. The peers keep one copy, so only that variant is held against them. */
function resultsOf(job: string, byVariant: ReadonlyMap<Variant, readonly Timing[]>): Result[] {
  return [...byVariant].flatMap(([variant, timings]) =>
    Object.entries(FIGURES).flatMap(([name, { unit, of, against }]) => {
      if (!of(timings[0]!)) return [];
      const others = against.filter(
        (other) =>
          byVariant.has(other) && other !== variant && (other === 'built-in' || variant === 'one-copy'),
      );
      return (others.length > 0 ? others : [undefined]).map((other) =>
        summarize(
          {
            id: [job, variant, name, other].filter(Boolean).join('-'),
            title: `${job} on ${variant}: ${name}`,
            unit,
            better: 'lower',
            ...(other && { against: other }),
          },
          timings.map((one, round) => ({
            value: of(one),
            baseline: other && of(byVariant.get(other)![round]!),
          })),
        ),
      );
    }),
  );
}

const plan = readPlan();
const { spark, scale, executors, cores, conf, rounds = 3 } = plan;
await runAndReport(
  plan,
  { spark, scale, executors, cores, conf, rounds },
  `Spark ${spark}, at scale ${scale}.`,
  async (run) => {
    const contenders: Contender[] = [];
    try {
      for (const variant of new Set(plan.variants)) contenders.push(await Contender.start(variant, plan));
      const results: Result[] = [];
      for (const job of JOBS.filter(({ name }) => plan.jobs.includes(name)))
        results.push(...(await race(job, contenders, run)));
      return results;
    } finally {
      await Promise.all(contenders.map((contender) => contender.stop()));
    }
  },
);
