import { ShoalError } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import type { ShuffleShape } from '#common/protocol/messages';
import type { ShuffleHandle } from './api.ts';
import type { Attachment } from './session/attachment.ts';

export interface FullHandle extends ShuffleHandle {
  readonly master?: string;
  /** The credential is for the shuffle's application, and no other. */
  readonly credential?: string;
  /** This keeps a process that lacks the TLS setting from sending the credential in the clear. */
  readonly tls?: true;
}

export function handleOf({ id, name }: ShuffleShape, { session, credential }: Attachment): FullHandle {
  return {
    id,
    ...(name !== undefined && { name }),
    master: session.master.addresses.join(','),
    ...(credential !== '' && { credential }),
    ...(session.settings['tls.enabled'] && { tls: true }),
  };
}

export function checkHandle(handle: FullHandle): FullHandle {
  const { id, master = '', credential = '', tls = true } = Object(handle) as Record<string, unknown>;
  const hasCredential = typeof credential === 'string' && /^[\w.-]*$/.test(credential);
  if (typeof id === 'string' && parseId(id) && typeof master === 'string' && hasCredential && tls === true)
    return handle;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    "that is not a shuffle's handle: pass shuffle.handle, or a parsed copy",
  );
}
