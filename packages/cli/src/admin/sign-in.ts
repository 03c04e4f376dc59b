import { createInterface } from 'node:readline';
import { Writable } from 'node:stream';
import { type Command, Option } from 'commander';
import { isLoopback } from '#common/address';
import { messageOf, ShoalError } from '#common/errors';
import type { Revocation, SignInRequestInit, TokenHolder } from '#common/protocol/messages';
import { loadKerberos } from '#common/security/kerberos';
import type { Settings } from '#common/settings/keys';
import { plainText, printWarnings } from '#common/terminal/plain-text';
import { loadFromFlags } from '../options/settings.ts';
import { adminCommand, type AdminFlags, printAnswer, usingMasterOf } from './master-connection.ts';

/** The master may wait this long for a provider. */
const PROVIDER_MS = 10_000;

interface SignInFlags extends AdminFlags {
  readonly user?: string;
  readonly kerberos?: string;
}

export function signInCommand(): Command {
  return adminCommand('sign-in', "sign in with a company's account, and print a token for RSS_TOKEN")
    .addOption(
      new Option('--user <name>', 'with LDAP; the password is read from standard input').conflicts(
        'kerberos',
      ),
    )
    .option('--kerberos <host>', "with kinit's ticket, for the service HTTP/HOST")
    .action(async (flags: SignInFlags) => {
      const { settings, ...loaded } = loadFromFlags('tool', flags);
      printWarnings(loaded.warnings);
      const proof = await proofFor(flags, settings);
      // The file for the new token may not exist yet, or may have been emptied to take it.
      const anonymous = { ...settings, 'auth.token': undefined, 'auth.token.file': undefined };
      const answer = await usingMasterOf({ ...loaded, settings: anonymous }, ({ prompt }) =>
        prompt.call('SignIn', proof, { workMs: PROVIDER_MS }),
      );
      console.error(describe(answer.holder!));
      console.log(flags.json ? JSON.stringify(answer, undefined, 2) : answer.token);
    });
}

export function signOutCommand(): Command {
  return adminCommand('sign-out', 'end the session whose token is in use').action((flags: AdminFlags) =>
    printAnswer(
      flags,
      (master) => master.call('SignOut', {}),
      () => 'Signed out.',
    ),
  );
}

export function whoamiCommand(): Command {
  return adminCommand('whoami', 'say whom the token in use stands for').action((flags: AdminFlags) =>
    printAnswer(flags, (master) => master.call('GetHolder', {}), describe),
  );
}

export function revokeCommand(): Command {
  return adminCommand('revoke', 'revoke one token, which is read from standard input')
    .addOption(new Option('--id <id>', "name it by the audit log's tokenId").conflicts('list'))
    .option('--list', 'list what is revoked')
    .action(async (flags: AdminFlags & { id?: string; list?: boolean }) => {
      if (flags.list) {
        return printAnswer(
          flags,
          (master) => master.call('ListRevocations', {}),
          ({ revocations }) => revocations.map(describeRevoked).join('\n') || 'No token is revoked.',
        );
      }
      const token = flags.id ?? (await readSecret('Token'));
      return printAnswer(flags, (master) => master.call('RevokeToken', { token }), describeRevoked);
    });
}

async function proofFor(
  { user, kerberos: host }: SignInFlags,
  settings: Settings,
): Promise<SignInRequestInit> {
  if (host !== undefined) {
    const kerberos = loadKerberos();
    try {
      const client = await kerberos.initializeClient(`HTTP@${host}`, {
        mechOID: kerberos.GSS_MECH_OID_SPNEGO,
      });
      return { kerberos: await client.step('') };
    } catch (cause) {
      throw new ShoalError('UNAUTHENTICATED', `no Kerberos ticket for HTTP/${host}: ${messageOf(cause)}`);
    }
  }
  if (user === undefined) throw new ShoalError('INVALID_ARGUMENT', 'give --user NAME or --kerberos HOST');
  const isNear = settings['master.address'].every((one) => one.host === 'localhost' || isLoopback(one.host));
  if (!isNear && !settings['tls.enabled'])
    throw new ShoalError('INVALID_CONFIG', 'a password leaves this host only over TLS: see rss.tls.enabled');
  return { ldap: { name: user, password: await readSecret('Password') } };
}

/** Reads a line, which a terminal does not echo. An argument would be visible to the host's other users. */
async function readSecret(what: string): Promise<string> {
  const terminal = process.stdin.isTTY;
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const lines = createInterface({ input: process.stdin, output, terminal });
  if (terminal) process.stderr.write(`${what}: `);
  try {
    for await (const line of lines) return line;
    throw new ShoalError('INVALID_ARGUMENT', `no ${what.toLowerCase()} came on standard input`);
  } finally {
    lines.close();
    if (terminal) process.stderr.write('\n');
  }
}

const timeOf = (ms: number): string => new Date(ms).toISOString();

function describe({ account, user, admin, expiresMs, tokenId }: TokenHolder): string {
  if (tokenId === '') return 'This cluster has no secret, so everyone is an admin.';
  const role = admin ? 'an admin' : `the tenant ${user}`;
  return plainText(`${account} is ${role} until ${timeOf(expiresMs)}, with token ${tokenId}.`);
}

function describeRevoked({ tokenId, account, revokedBy, revokedMs, allSessions }: Revocation): string {
  const what = `${allSessions ? 'Every session' : `Token ${tokenId}`}${account && ` of ${account}`}`;
  return plainText(`${what} was revoked by ${revokedBy} at ${timeOf(revokedMs)}.`);
}
