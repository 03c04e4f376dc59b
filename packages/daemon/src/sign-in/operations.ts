import { listOf, object, type Operation, TEXT } from '../http/operation.ts';

/** These need a token, like the rest of the API. */
export const TOKEN_OPERATIONS: Readonly<Record<string, Operation>> = {
  getSession: {
    route: 'GET /session',
    summary: "Whom the caller's token stands for, and until when",
    reply: 'TokenHolder',
    run: ({ master }) => master.call('GetHolder', {}),
  },
  listRevocations: {
    route: 'GET /revocations',
    summary: 'Revoked tokens and ended sessions that have not expired yet, newest first (admins)',
    reply: 'ListRevocationsReply',
    ...listOf('Revocation'),
    run: ({ master, list }) => master.call('ListRevocations', list),
  },
  revokeToken: {
    route: 'POST /revocations',
    summary: 'Revoke one token, given whole or by its id (admins)',
    reply: 'Revocation',
    body: object({ token: TEXT }),
    run: ({ master, body: { token } }) => master.call('RevokeToken', { token }),
  },
};
