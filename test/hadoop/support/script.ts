// Steers the attempts of a test's job through files. `io.shoal.it.Script` is the other side.
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { waitFor } from '../../support/cluster-state.ts';

/** A step is named like `m0.1 end`: a task, an attempt, and a place in its work. */
export class Script {
  readonly folder: string;

  constructor(parent: string) {
    this.folder = mkdtempSync(join(parent, 'script-'));
  }

  hold(...steps: string[]): this {
    for (const step of steps) writeFileSync(join(this.folder, `hold ${step}`), '');
    return this;
  }

  fail(step: string): this {
    writeFileSync(join(this.folder, `fail ${step}`), '');
    return this;
  }

  release(...steps: string[]): void {
    for (const step of steps) rmSync(join(this.folder, `hold ${step}`));
  }

  reached(step: string): Promise<void> {
    return waitFor(
      step,
      () => !existsSync(join(this.folder, `reached ${step}`)) && 'no attempt came',
      180_000,
    );
  }
}
