// The same Flink jobs on Flink's own shuffle and on Shoal, in turns.
import { Driver } from '../../test/flink/support/driver.ts';
import type { Plan } from '../../test/flink/support/exchange.ts';
import { NEWEST } from '../../test/flink/support/installation.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, runSuite } from '../runner/run.ts';
import { Contender, type Timing, type Variant } from './contender.ts';

const VARIANTS: Variant[] = ['built-in', 'one-copy'];
const SHAPE = { maps: 8, reducers: 8, recordBytes: 100, keys: 1_000_000 };
/** Reducers sort this one by key. */
const KEYED: Partial<Plan> = { ...SHAPE, edge: 'hash', records: 250_000 };
/** This one does little but shuffle. */
const BARE: Partial<Plan> = { ...SHAPE, edge: 'range', records: 500_000 };

const driver = await Driver.start(NEWEST);
/** All measures share them, and so run on code that is compiled already. */
const contenders: Contender[] = [];

function race(name: string, target: number, time: (contender: Contender) => Promise<Timing>): Measure {
  return async (run) => {
    for (const variant of VARIANTS.slice(contenders.length))
      contenders.push(await Contender.start(variant, driver));
    const checksums = new Set<string>();
    const rounds = await inRounds(run, async (isWarmUp) => {
      const byVariant = new Map<Variant, number>();
      // The order rotates, so that none always runs while the same other's JIT compiler winds down.
      contenders.push(contenders.shift()!);
      for (const contender of contenders) {
        const { variant } = contender;
        const { checksum, seconds } = await time(contender);
        if (checksums.add(checksum).size > 1) throw new Error(`${name} gave another result on ${variant}`);
        console.error(`${name} on ${variant}: ${seconds.toFixed(1)} s${isWarmUp ? ' (warm-up)' : ''}`);
        byVariant.set(variant, seconds);
      }
      return byVariant;
    });
    const samples = rounds.map((seconds) => ({
      value: seconds.get('one-copy')!,
      baseline: seconds.get('built-in'),
    }));
    return [
      summarize(
        {
          id: name,
          title: `${name}, with one copy: wall`,
          unit: 's',
          better: 'lower',
          against: 'built-in',
          target,
        },
        samples,
      ),
    ];
  };
}

const MEASURES = {
  bare: race('bare', 1, (contender) => contender.run(BARE)),
  keyed: race('keyed', 1, (contender) => contender.run(KEYED)),
  killed: race('killed', 0.7, (contender) => contender.runWithKill(BARE)),
};

try {
  await runSuite('flink', MEASURES, 3);
} finally {
  await Promise.all(contenders.map((contender) => contender.stop()));
  await driver.stop();
}
