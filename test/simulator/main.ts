// `npm run simulate`: runs seeds, and prints each failure with the end of its log.
import { Command } from 'commander';
import { integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { runSeed } from './run-seed.ts';

const { seed, seeds, logLines } = new Command('npm run simulate --')
  .option('--seed <number>', 'the first seed; without --seeds, the only one', parsedAs(integer(0)))
  .option('--seeds <count>', 'how many to run (default: 1000)', parsedAs(integer(0)))
  .option('--log-lines <count>', "how much of a failure's log to print", parsedAs(integer(0)), 40)
  .parse()
  .opts<{ seed?: number; seeds?: number; logLines: number }>();
const count = seeds ?? (seed === undefined ? 1000 : 1);

const totals = { failed: 0, faults: 0, reruns: 0 };
for (let done = 1; done <= count; done++) {
  try {
    const { faults, reruns } = await runSeed((seed ?? 0) + done - 1, { logLines });
    totals.faults += faults.length;
    totals.reruns += reruns;
  } catch (error) {
    totals.failed++;
    console.error(`${(error as Error).message}\n`);
  }
  if (done % 500 === 0 || done === count) {
    const { failed, faults, reruns } = totals;
    console.log(`${done - failed} passed, ${failed} failed; ${faults} faults, and ${reruns} maps run again`);
  }
}
process.exitCode = totals.failed > 0 ? 1 : 0;
