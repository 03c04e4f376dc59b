import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { waitFor } from '../../support/cluster-state.ts';
import { temporaryFolder } from '../../support/temporary-folder.ts';

/** Long enough for an executor to start on a busy machine. */
export const PATIENCE_MS = 180_000;

export interface GateOptions {
  /** The tasks that stop here, by partition. Default: all. */
  readonly from?: number;
  readonly to?: number;
  readonly afterRecords?: number;
  /** Has each task's first attempt throw once the gate opens. */
  readonly fail?: boolean;
}

/** The test's side of `Gate.java`: a place where tasks wait, so that a fault comes at a known record. */
export class Gate {
  readonly #folder = temporaryFolder();
  readonly #description: object;

  constructor(stage: 'MAP' | 'MIDDLE' | 'REDUCE', options: GateOptions = {}) {
    const { from = 0, to = 2 ** 31 - 1, afterRecords = 0, fail = false } = options;
    this.#description = { folder: this.#folder, stage, from, to, afterRecords, fail };
  }

  /** Waits until so many task attempts have come, and gives the process id of each one's executor. */
  async reachedBy(attempts: number): Promise<number[]> {
    const arrivals = (): string[] => readdirSync(this.#folder).filter((name) => name.startsWith('arrived-'));
    const obstacle = (): string | false => arrivals().length < attempts && `${arrivals().length} did`;
    await waitFor(`${attempts} tasks to reach a gate`, obstacle, PATIENCE_MS);
    return arrivals().map((name) => Number(name.split('-').at(-1)));
  }

  open(): void {
    writeFileSync(join(this.#folder, 'open'), '');
  }

  toJSON(): object {
    return this.#description;
  }
}
