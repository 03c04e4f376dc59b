import type { Level } from 'pino';
import type { ShoalError } from '#common/errors';
import type { Command, CommandReplyInit, Failure, Heartbeat, ShuffleUsage } from '#common/protocol/messages';
import type { ReceiveMode } from '#common/runtime/tcp-network';
import type { Settings } from '#common/settings/keys';
import type { LogModule } from '#common/settings/log-rules';
import type { MetricValues } from '../metrics.ts';
import type { DirectoryPlan } from '../storage/index.ts';

export type ThreadBeat = Omit<Heartbeat, 'departure'>;

/**
 * Some of a worker's directories, with their share of the pool, and the ports and connections that serve them.
 * Threads share no memory, so nothing here is on the path of a push or a fetch.
 */
export interface IoThread {
  /** A new stream to the master has opened. */
  begin(): void;
  /** The signal aborts when that stream closes. */
  run(command: Command, signal: AbortSignal): Promise<CommandReplyInit>;
  heartbeat(): ThreadBeat;
  /** What has changed since the last call, or all of it. It may come later, as an event. */
  usage(all: boolean): ShuffleUsage[];
  metrics(): Promise<MetricValues>;
  /** The worker is about to exit. This writes out the pools, and has its copies pulled at full speed. */
  depart(): Promise<void>;
  /** Puts everything on stable storage. */
  close(): Promise<void>;
}

export interface ThreadEvents {
  /** The master should hear at once of a change in a directory, in the tier, or in which peers can be reached. */
  readonly healthChanged: () => void;
  /** It has missed commands, so the worker must register again. */
  readonly fellBehind: () => void;
  readonly used: (usage: ShuffleUsage[]) => void;
  /** The worker cannot go on. */
  readonly failed: (error: ShoalError) => void;
}

export interface ThreadPlan {
  readonly settings: Settings;
  readonly index: number;
  readonly count: number;
  readonly incarnation: string;
  readonly bindHost: string;
  readonly directories: readonly DirectoryPlan[];
}

export const BEAT_MS = 250;

export interface ThreadData extends ThreadPlan {
  readonly mode: ReceiveMode;
  readonly logLevel: string;
}

/** The main thread makes these calls to another I/O thread. */
export interface ThreadCalls extends Pick<IoThread, 'begin' | 'metrics' | 'depart' | 'close'> {
  start(): Promise<void>;
  /** The stream to the master has closed. */
  end(): void;
  run(command: Command): Promise<CommandReplyInit>;
  reportUsage(all: boolean): void;
}

/** Another I/O thread tells the main thread these things, and gets no answer. */
export interface ThreadReports {
  beat(heartbeat: ThreadBeat, urgent: boolean): void;
  used(usage: ShuffleUsage[]): void;
  failed(failure: Failure): void;
  log(line: { level: Level; module?: LogModule; msg: string }): void;
}
