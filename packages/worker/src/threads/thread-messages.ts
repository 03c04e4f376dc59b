// What passes between the main thread and another I/O thread, in order.
import type { Level } from 'pino';
import type { Command, Failure, Heartbeat, ShuffleUsage } from '#common/protocol/messages';
import type { ReceiveMode } from '#common/runtime/tcp-network';
import type { LogModule } from '#common/settings/log-rules';
import type { ThreadPlan } from './io-thread.ts';

export const BEAT_MS = 250;

export interface ThreadData extends ThreadPlan {
  readonly mode: ReceiveMode;
  readonly logLevel: string;
}

export type Order =
  | { readonly kind: 'begin' | 'end' | 'metrics' | 'close' }
  | { readonly kind: 'run'; readonly command: Command }
  | { readonly kind: 'usage'; readonly all: boolean };

/** The start is answered as order 0. */
export type News =
  | { readonly kind: 'answer'; readonly id: number; readonly value?: unknown; readonly failure?: Failure }
  | { readonly kind: 'beat'; readonly heartbeat: Heartbeat; readonly urgent: boolean }
  | { readonly kind: 'used'; readonly usage: ShuffleUsage[] }
  | { readonly kind: 'failed'; readonly failure: Failure }
  | { readonly kind: 'log'; readonly line: { level: Level; module?: LogModule; msg: string } };
