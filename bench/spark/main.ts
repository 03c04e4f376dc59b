// `npm run bench:spark`: the same Spark jobs on built-in shuffle and on Shoal, in turns.
import { availableParallelism, cpus } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import { Command, InvalidArgumentError, Option } from 'commander';
import { NEWEST } from '../../test/spark/support/matrix.ts';
import { wholeNumber } from '../../test/support/whole-number.ts';
import { Contender, type Sample, type Setup, type Variant, VARIANTS } from './contender.ts';
import { type Job, JOBS } from './jobs.ts';
import { type Row, summarize, table } from './report.ts';

interface Plan extends Setup {
  readonly jobs: string[];
  readonly variants: Variant[];
  readonly rounds: number;
  readonly warmUps: number;
  readonly scale: number;
  readonly json?: true;
}

function count(text: string): number {
  if (wholeNumber(text) > 0) return Number(text);
  throw new InvalidArgumentError('Expected at least 1.');
}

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
  return new Command('npm run bench:spark --')
    .addOption(new Option('--jobs <job...>', 'what to run').choices(names).default(names, 'all'))
    .addOption(
      new Option('--variants <variant...>', 'what to run it on').choices(VARIANTS).default(VARIANTS, 'all'),
    )
    .option('--rounds <count>', 'timed runs of each job on each variant', count, 3)
    .option('--warm-ups <count>', 'runs before those, which are discarded', wholeNumber, 1)
    .option('--scale <factor>', 'multiplies the data, but not the maps or partitions', factor, 1)
    .option('--spark <version>', "Spark's version", NEWEST)
    .option('--executors <count>', 'executors of 2 GiB', count, 2)
    .option('--cores <count>', 'cores of each executor', count, 1)
    .option('--conf <key=value>', 'a Spark setting for every variant; may be repeated', addSetting, {})
    .option('--json', 'print JSON, with every sample')
    .parse()
    .opts<Plan>();
}

async function race(job: Job, contenders: readonly Contender[], plan: Plan): Promise<Row[]> {
  const samples = new Map(contenders.map(({ variant }) => [variant, [] as Sample[]]));
  for (const { spark } of contenders) await job.prepare?.(spark, plan.scale);
  let expected: unknown;
  for (let round = 0; round < plan.warmUps + plan.rounds; round++) {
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
  return summarize(job.name, samples);
}

const plan = readPlan();
// Exiting, unlike dying of the signal, kills the JVMs and removes their files.
process.once('SIGINT', () => process.exit(130)).once('SIGTERM', () => process.exit(143));
const contenders: Contender[] = [];
try {
  for (const variant of new Set(plan.variants)) contenders.push(await Contender.start(variant, plan));
  const rows: Row[] = [];
  for (const job of JOBS.filter(({ name }) => plan.jobs.includes(name))) {
    rows.push(...(await race(job, contenders, plan)));
  }
  const machine = `${availableParallelism()} cores of ${cpus()[0]?.model ?? 'an unknown model'}`;
  const caption = `Spark ${plan.spark} on ${machine}. Medians of ${plan.rounds}, at scale ${plan.scale}.`;
  console.log(plan.json ? JSON.stringify({ plan, machine, rows }, null, 2) : `${table(rows)}\n${caption}`);
} finally {
  await Promise.all(contenders.map((contender) => contender.stop()));
}
