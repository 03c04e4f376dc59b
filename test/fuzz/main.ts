// `npm run fuzz`: the decoders' cases with a small heap, watched for hangs and for memory.
import { Worker } from 'node:worker_threads';
import { Command } from 'commander';
import { integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { CASES, runCase } from './cases.ts';

const RESIDENT_MIB = 512;

const { cases, first } = new Command('npm run fuzz --')
  .option('--cases <count>', 'shared among the decoders', parsedAs(integer(0)), 1_000_000)
  .option('--first <seed>', 'the first seed', parsedAs(integer(0)), 0)
  .parse()
  .opts<{ cases: number; first: number }>();

const progress = new Uint32Array(new SharedArrayBuffer(4));
new Worker(new URL('watchdog.js', import.meta.url), { workerData: progress, execArgv: [] }).unref();

const peakMib = (): number => Math.round(process.resourceUsage().maxRSS / 1024);
const names = Object.keys(CASES) as (keyof typeof CASES)[];
for (let seed = first; seed < first + cases; seed++) {
  progress[0] = seed;
  await runCase(names[seed % names.length]!, seed);
  if (peakMib() > RESIDENT_MIB) throw new Error(`${peakMib()} MiB were resident by seed ${seed}`);
  // Native buffers are only freed between turns of the event loop.
  if (seed % 64 === 0) await new Promise(setImmediate);
}
console.log(
  `${cases} cases passed in ${process.uptime().toFixed(0)} s, with at most ${peakMib()} MiB resident`,
);
