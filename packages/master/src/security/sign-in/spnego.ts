import { accessSync, constants } from 'node:fs';
import { messageOf, ShoalError } from '#common/errors';
import { loadKerberos } from '#common/security/kerberos';
import { unauthenticated } from '#common/security/keyring';
import type { Directory } from './directory.ts';
import type { Account } from './roles.ts';

export type Spnego = (token: string) => Promise<Account>;

/** Checks tickets against the keytab, with no call to the KDC. A ticket names no groups, so the directory gives them. */
export function spnego(keytab: string, realm: string, directory: Directory | undefined): Spnego {
  const kerberos = loadKerberos();
  try {
    accessSync(keytab, constants.R_OK);
  } catch (cause) {
    throw new ShoalError('INVALID_CONFIG', `cannot read rss.auth.kerberos.keytab: ${messageOf(cause)}`);
  }
  // The library takes a keytab in no other way.
  process.env.KRB5_KTNAME = `FILE:${keytab}`;
  return async (token) => {
    if (!/^[A-Za-z\d+/]{4,}={0,2}$/.test(token))
      throw unauthenticated('the Kerberos ticket is not in base64');
    // With no name, a ticket for any service in the keytab is accepted.
    const server = await kerberos.initializeServer('');
    await server.step(token).catch((cause: unknown) => {
      throw unauthenticated(`the Kerberos ticket is refused: ${messageOf(cause)}`);
    });
    const principal = (server.contextComplete && server.username) || '';
    const name = principal.slice(0, -`@${realm}`.length);
    if (!principal.endsWith(`@${realm}`) || name.includes('@'))
      throw unauthenticated(`the Kerberos ticket is not of a principal in the realm ${realm}`);
    return { source: 'kerberos', name, groups: (await directory?.groupsOf(name)) ?? [] };
  };
}
