// The same Flink jobs on Flink's own shuffle and on Shoal, in turns.
import { Driver } from '../../test/flink/support/driver.ts';
import type { Plan } from '../../test/flink/support/exchange.ts';
import { NEWEST } from '../../test/flink/support/installation.ts';
import { summarize } from '../runner/result.ts';
import { inRounds, type Measure, runSuite } from '../runner/run.ts';
import { Contender, type Timing, type Variant } from './contender.ts';

const VARIANTS: Variant[] = ['built-in', 'one-copy', 'two-copies'];
const SHAPE = { maps: 8, reducers: 8, recordBytes: 100, keys: 1_000_000 };
/** Reducers sort this one by key. */
const KEYED: Partial<Plan> = { ...SHAPE, edge: 'hash', records: 500_000 };
/** This one does little but shuffle. */
const BARE: Partial<Plan> = { ...SHAPE, edge: 'range', records: 1_500_000 };
const WIDE: Partial<Plan> = { ...BARE, maps: 100, reducers: 100, records: 50_000 };

function race(name: string, target: number, time: (contender: Contender) => Promise<Timing>): Measure {
  return async (run) => {
    const driver = await Driver.start(NEWEST);
    const contenders: Contender[] = [];
    try {
      for (const variant of VARIANTS) contenders.push(await Contender.start(variant, driver));
      const checksums = new Set<string>();
      const rounds = await inRounds(run, async () => {
        const seconds = new Map<Variant, number>();
        // The order rotates, so that none always runs while the same other's JIT compiler winds down.
        contenders.push(contenders.shift()!);
        for (const contender of contenders) {
          const timing = await time(contender);
          if (checksums.add(timing.checksum).size > 1)
            throw new Error(`${name} gave another result on ${contender.variant}`);
          seconds.set(contender.variant, timing.seconds);
        }
        return seconds;
      });
      return VARIANTS.slice(1).map((variant) =>
        summarize(
          {
            id: `${name}-${variant}`,
            title: `${name} on ${variant}: wall`,
            unit: 's',
            better: 'lower',
            against: 'built-in',
            target: variant === 'one-copy' ? target : undefined,
          },
          rounds.map((seconds) => ({ value: seconds.get(variant)!, baseline: seconds.get('built-in') })),
        ),
      );
    } finally {
      await Promise.all(contenders.map((contender) => contender.stop()));
      await driver.stop();
    }
  };
}

await runSuite(
  'flink',
  {
    keyed: race('keyed', 1, (contender) => contender.run(KEYED)),
    bare: race('bare', 1, (contender) => contender.run(BARE)),
    wide: race('wide', 1, (contender) => contender.run(WIDE)),
    killed: race('killed', 0.7, (contender) => contender.runWithKill(BARE)),
  },
  3,
);
