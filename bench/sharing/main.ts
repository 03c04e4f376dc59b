// `npm run bench:sharing`: a small job beside a flood, and the cost of TLS. Each is a ratio within one run.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { wholeNumber } from '../../test/support/whole-number.ts';
import { MEASURES } from './measures.ts';

const names = Object.keys(MEASURES);
const { measures, rounds } = new Command('npm run bench:sharing --')
  .addOption(new Option('--measures <measure...>', 'what to measure').choices(names).default(names, 'all'))
  .option('--rounds <count>', 'after one to warm up', (text) => Math.max(1, wholeNumber(text)), 7)
  .parse()
  .opts<{ measures: (keyof typeof MEASURES)[]; rounds: number }>();

const folder = mkdtempSync(join(tmpdir(), 'shoal-sharing-'));
try {
  for (const name of measures) console.log(`${await MEASURES[name](folder, rounds)}\n`);
} finally {
  rmSync(folder, { recursive: true });
}
