import type { DaemonProcess } from '#daemon/local/daemon-process';
import type { Dice } from '../support/dice.ts';
import type { Jobs } from './jobs.ts';
import type { Equipment, Rig } from './rig.ts';

export interface Scene {
  readonly rig: Rig;
  readonly jobs: Jobs;
  readonly dice: Dice;
  /** The index of the worker to harm. */
  readonly victim: number;
}

export interface Fault {
  readonly name: string;
  readonly needs?: readonly Equipment[];
  /** Causes the fault, and then takes its cause away. */
  readonly run: (scene: Scene) => Promise<void>;
}

/** A fault lasts until each lane has run a whole job under it, so that its end is not what ends a stall. */
export function endure({ jobs }: Scene): Promise<void> {
  return jobs.finishRounds(1);
}

export async function expectCleanExit(daemon: DaemonProcess): Promise<void> {
  const { code, signal } = await daemon.exited();
  if (code !== 0)
    throw new Error(`a ${daemon.role} exited with ${signal ?? code}: ${daemon.log.slice(-2000)}`);
}
