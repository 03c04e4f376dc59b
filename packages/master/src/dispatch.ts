import type { Method, ReplyName, RequestName } from '#common/control/channel';
import { messageOf } from '#common/errors';
import { checkBulk } from '#common/protocol/bulk';
import { METHODS } from '#common/protocol/generated/descriptor';
import { decode, encode } from '#common/protocol/messages';
import type { Call, Handlers } from './handlers.ts';
import type { History } from './history/history.ts';
import { type Access, denial } from './security/access.ts';
import type { AuditEntry, AuditLog } from './security/audit-log.ts';

const VERIFY_ATTEMPTS_FIELD = 3;

interface DispatchParts {
  readonly handlers: Handlers;
  readonly access: Access;
  readonly audit: AuditLog | undefined;
  readonly history: History;
}

/** Decodes one call, checks that its caller may make it, and answers it. */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- it ties the request to its handler
export async function dispatch<M extends Method>(
  { handlers, access, audit, history }: DispatchParts,
  method: M,
  bytes: Uint8Array,
  call: Call,
): Promise<Uint8Array> {
  const { caller } = call;
  if (method === 'Verify') checkBulk(bytes, VERIFY_ATTEMPTS_FIELD);
  const request = decode<RequestName<M>>(METHODS[method][0], bytes);
  const standing = access.classify(method, request, caller);
  const record = (outcome: AuditEntry['outcome'], reason?: string): void => {
    // A tenant's request may be large, or say what is not for an operator to keep.
    const shown = outcome === 'refused' ? targetOf(request) : request;
    if (standing !== 'ordinary')
      audit?.({ user: caller.user, action: method, request: shown, outcome, reason });
  };
  record(standing === 'refused' ? 'refused' : 'allowed');
  if (standing === 'refused') throw denial(method, caller);
  const act = standing === 'privileged' ? history.acts.begin(caller.user, method, request) : undefined;
  try {
    const reply = await handlers[method](request, call);
    act?.();
    return encode<ReplyName<M>>(METHODS[method][1], reply);
  } catch (error) {
    record('failed', messageOf(error));
    act?.(messageOf(error));
    throw error;
  }
}

function targetOf(request: object): object {
  return Object.fromEntries(
    Object.entries(request).filter(([name]) => /^(application|shuffle|worker|quota)$/.test(name)),
  );
}
