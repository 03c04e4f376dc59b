import { type BirpcOptions, type BirpcReturn, createBirpc } from 'birpc';
import { fromFailure, toFailure } from '../errors.ts';
import type { Failure } from '../protocol/messages.ts';

export type Rpc<Remote extends object> = BirpcReturn<Remote, object>;

/** Connects two threads or processes by calls, which keep their order and have no deadline of their own. */
export function connectRpc<Remote extends object>(
  local: object,
  options: Pick<BirpcOptions<Remote>, 'post' | 'on' | 'eventNames'>,
): Rpc<Remote> {
  return createBirpc<Remote, object>(local, {
    ...options,
    timeout: -1,
    // A structured clone would lose an error's code.
    serialize: (message: { e?: unknown }) => (message.e ? { ...message, e: toFailure(message.e) } : message),
    deserialize: (message: { e?: Failure }) =>
      message.e ? { ...message, e: fromFailure(message.e) } : message,
  });
}
