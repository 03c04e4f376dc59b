import { createRequire } from 'node:module';
import { messageOf, ShoalError } from '../errors.ts';

interface Context {
  readonly username: string | null;
  readonly contextComplete: boolean;
  step(challenge: string): Promise<string>;
}

/** The package may be absent, so the build cannot rely on its types. */
export interface Kerberos {
  readonly GSS_MECH_OID_SPNEGO: number;
  initializeServer(service: string): Promise<Context>;
  initializeClient(service: string, options: { mechOID: number }): Promise<Context>;
}

export function loadKerberos(): Kerberos {
  try {
    return createRequire(import.meta.url)('kerberos') as Kerberos;
  } catch (cause) {
    throw new ShoalError(
      'INVALID_CONFIG',
      'Kerberos needs the optional "kerberos" package and its native part: install libkrb5-dev and a C++ compiler, ' +
        `and run "npm rebuild kerberos" in Shoal's folder (${messageOf(cause).split('\n')[0]})`,
    );
  }
}
