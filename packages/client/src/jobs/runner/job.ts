// What the coordinator needs to know of a job, and what it asks of the processes that run its tasks.
import type { ClientOptions, ShuffleHandle } from '../../api.ts';
import type { Piece } from '../files/line-reader.ts';

export interface ShuffleAccess extends Pick<ClientOptions, 'master' | 'config'> {
  readonly handle: ShuffleHandle;
}

export interface MapTask {
  readonly map: number;
  readonly pieces: readonly Piece[];
}

/** Runs tasks one at a time, here or in another process. Any task may be run more than once. */
export interface Runner<Mapped, Reduce> extends AsyncDisposable {
  map(task: MapTask): Promise<Mapped>;
  reduce(task: Reduce): Promise<void>;
}

export interface Job<Mapped, Reduce> {
  /** Operators see this as the application's name. */
  readonly name: string;
  /** With this, a later run goes on from the maps that a killed one committed, if it has the same fingerprint. */
  readonly resume?: { readonly id: string; readonly fingerprint: string } | undefined;
  /** The progress bar shows these. */
  readonly stages: readonly [map: string, reduce: string];
  /** What each map reads. */
  readonly splits: readonly (readonly Piece[])[];
  readonly partitions: number;
  /** This many tasks run at once. */
  readonly runners: number;
  /** The signal ends the runner, also while it starts. */
  startRunner(access: ShuffleAccess, signal: AbortSignal): Promise<Runner<Mapped, Reduce>>;
  /** Hears of each map once, however often it runs. */
  mapped?(result: Mapped): void;
  /** It is called once, when all maps have run. */
  reduces(): readonly Reduce[];
}
