import { Worker } from 'node:worker_threads';
import type { Logger } from 'pino';
import { fromFailure } from '#common/errors';
import { deferred } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import type { MemberPlan } from './flags.ts';

export interface TunnelPlan {
  readonly settings: Settings;
  readonly plan: MemberPlan;
  readonly folder: string;
}

export type TunnelEvent =
  | { readonly event: 'ready' }
  | { readonly event: 'failed'; readonly code: string; readonly message: string }
  | { readonly event: 'warning'; readonly message: string };

export interface Tunnels {
  stop(): Promise<void>;
}

/**
 * etcd's peer port also serves its keys, to anyone. So a member listens only in its private folder, and its master
 * carries Raft between hosts. That runs in a thread, so that a busy master does not cause an election.
 */
export async function startTunnels(workerData: TunnelPlan, log: Logger): Promise<Tunnels> {
  const thread = new Worker(new URL('tunnel-thread.js', import.meta.url), { workerData });
  const ready = deferred();
  thread.on('message', (message: TunnelEvent) => {
    if (message.event === 'ready') ready.resolve();
    else if (message.event === 'failed') ready.reject(fromFailure(message));
    else log.warn(message.message);
  });
  const stop = async (): Promise<void> => void (await thread.terminate());
  // An error in the thread has no listener, so it ends the master as any crash does.
  await ready.promise.catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  return { stop };
}
