// `npm run bench:masters`: a group of three masters on this machine, with default settings.
import { Command, Option } from 'commander';
import { GroupCluster } from '../../test/support/group-cluster.ts';
import { wholeNumber } from '../../test/support/whole-number.ts';
import { MEASURES } from './measures.ts';

const names = Object.keys(MEASURES);
const { measures, rounds } = new Command('npm run bench:masters --')
  .addOption(new Option('--measures <measure...>', 'what to measure').choices(names).default(names, 'all'))
  .option('--rounds <count>', 'of each takeover, and of commits', (text) => Math.max(1, wholeNumber(text)), 5)
  .parse()
  .opts<{ measures: (keyof typeof MEASURES)[]; rounds: number }>();

for (const name of measures) {
  const group = await GroupCluster.prepare();
  try {
    await group.start();
    console.log(`${await MEASURES[name](group, rounds)}\n`);
  } catch (error) {
    for (const master of group.masters) console.error(master.log.slice(-3000));
    throw error;
  } finally {
    await group.stop();
  }
}
