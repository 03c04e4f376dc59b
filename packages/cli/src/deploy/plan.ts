import { Command } from 'commander';
import { ShoalError } from '#common/errors';
import { describeBytes } from '#common/quota';
import { LEAST_POOL_PER_DIRECTORY, POOL_HEADROOM } from '#common/settings/cross-checks';
import { DECLARATIONS } from '#common/settings/keys';
import { defaultSettings } from '#common/settings/load';
import { formatSize, integer, size, type ValueType } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';

/** Below this, a worker would refuse to start. */
const LEAST_NETWORK_PERCENT = Math.ceil(100 * (1 - 1 / POOL_HEADROOM));

interface Hardware {
  readonly workers: number;
  readonly disks: number;
  readonly memory: number;
  readonly network: number;
  readonly mappers: number;
  readonly bufferSize: number;
  readonly batchSize: number;
}

interface Plan {
  readonly queueCapacity: number;
  readonly poolBytes: number;
  readonly slotsPerWorker: number;
  readonly slots: number;
  readonly maxReqsInFlight: number;
  readonly settings: Record<string, string>;
  readonly environment: Record<string, string>;
}

const percent: ValueType<number> = {
  expected: `a percentage from ${LEAST_NETWORK_PERCENT} to 90`,
  example: '20%',
  parse: (text) => integer(LEAST_NETWORK_PERCENT, 90).parse(text.replace(/ ?%$/, '')),
  format: String,
};

export function planCommand(): Command {
  const defaults = defaultSettings();
  const sizeOf = (
    key: 'worker.flush.buffer.size' | 'push.data.buffer.size',
  ): [(text: string) => unknown, number] => [parsedAs(DECLARATIONS[key].type), defaults[key]];
  const count = parsedAs(integer(1, 1_000_000));
  return new Command('plan')
    .description('do the sizing sums, and print the settings')
    .requiredOption('--workers <count>', 'in the cluster', count)
    .requiredOption('--disks <count>', 'of each worker', count)
    .requiredOption(
      '--memory <size>',
      "each worker's memory outside its heap, such as 20g",
      parsedAs(size({ min: 2 ** 20 })),
    )
    .requiredOption('--mappers <count>', 'map tasks that run at once, over all jobs', count)
    .option('--network <percent>', 'of that memory, kept for the network and reads', parsedAs(percent), 20)
    .option('--buffer-size <size>', 'rss.worker.flush.buffer.size', ...sizeOf('worker.flush.buffer.size'))
    .option('--batch-size <size>', 'rss.push.data.buffer.size', ...sizeOf('push.data.buffer.size'))
    .option('--json', 'print JSON')
    .action((flags: Hardware & { json?: boolean }) => {
      const plan = planFor(flags);
      console.log(flags.json ? JSON.stringify(plan, undefined, 2) : formatPlan(flags, plan));
    });
}

function planFor({ workers, disks, memory, network, mappers, bufferSize, batchSize }: Hardware): Plan {
  const forPool = (memory * (100 - network)) / 100;
  const queueCapacity = Math.floor(forPool / (disks * bufferSize));
  const maxReqsInFlight = Math.floor((workers * forPool) / (mappers * batchSize));
  const refuse = (problem: string): never => {
    throw new ShoalError('INVALID_ARGUMENT', `${problem}: give the workers more --memory`);
  };
  if (queueCapacity * bufferSize < LEAST_POOL_PER_DIRECTORY)
    refuse(`each disk needs a pool of ${formatSize(Math.max(bufferSize, LEAST_POOL_PER_DIRECTORY))}`);
  if (maxReqsInFlight < 1) refuse(`the pools cannot hold one batch of each of ${mappers} mappers`);
  const slotsPerWorker = queueCapacity * disks;
  return {
    queueCapacity,
    slotsPerWorker,
    maxReqsInFlight,
    poolBytes: slotsPerWorker * bufferSize,
    slots: slotsPerWorker * workers,
    settings: {
      'rss.worker.flush.buffer.size': formatSize(bufferSize),
      'rss.worker.flush.queue.capacity': String(queueCapacity),
      'rss.push.data.buffer.size': formatSize(batchSize),
      'rss.push.data.maxReqsInFlight': String(maxReqsInFlight),
    },
    environment: { RSS_WORKER_OFFHEAP_MEMORY: formatSize(memory) },
  };
}

/** It can be appended to a settings file as it is. */
function formatPlan(
  { workers, disks, memory, network, mappers, bufferSize, batchSize }: Hardware,
  plan: Plan,
): string {
  const forPool = `${formatSize(memory)} x ${100 - network}%`;
  const number = (value: number): string => value.toLocaleString('en');
  return [
    `# Queue capacity:     ${forPool} / (${disks} disks x ${formatSize(bufferSize)}) = ${plan.queueCapacity}, a pool of ${describeBytes(plan.poolBytes)}`,
    `# Slots:              ${disks} disks x ${plan.queueCapacity} = ${number(plan.slotsPerWorker)} a worker, and ${number(plan.slots)} in all`,
    `# Requests in flight: ${workers} workers x ${forPool} / (${number(mappers)} mappers x ${formatSize(batchSize)}) = ${plan.maxReqsInFlight}`,
    `# In conf/rss-env.sh: RSS_WORKER_OFFHEAP_MEMORY=${formatSize(memory)}`,
    '# The last two are for jobs. In Spark they begin with spark.rss.',
    ...Object.entries(plan.settings).map(([key, value]) => `${key.padEnd(33)} ${value}`),
  ].join('\n');
}
