import type { Application, ClientOptions, ConnectOptions, Shuffle, ShuffleHandle } from './api.ts';
import { joinApplication } from './application.ts';
import { checkOptions } from '#common/arguments';
import { checkHandle } from './handle.ts';
import { sessionFor } from './session/process-sessions.ts';
import { attachShuffle } from './shuffle.ts';

/** Joins or starts an application. */
export async function connect(options: ConnectOptions): Promise<Application> {
  checkOptions('connect', options, ['name', 'id', 'ttlMs', 'origin', 'master', 'token', 'config', 'signal']);
  return joinApplication(sessionFor(options), options);
}

/** Attaches to a shuffle from any process. The handle names its master, unless the options name another. */
export async function openShuffle(handle: ShuffleHandle, options: ClientOptions = {}): Promise<Shuffle> {
  checkOptions('openShuffle', options, ['master', 'token', 'config', 'signal']);
  return attachShuffle(sessionFor(options, checkHandle(handle)), handle, options);
}
