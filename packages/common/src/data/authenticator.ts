import type { AuthenticateInit, Authenticated } from '../protocol/messages.ts';

/** How the calling end of a data connection says who it is. */
export interface Authenticator {
  /** Changes when it should be made again, and is empty while there is nothing to say. */
  version(): string;
  /** `nonce` is from the worker's hello. */
  make(nonce: string): AuthenticateInit;
  /** Throws unless the worker has proved itself. With this, nothing is sent before its hello and its answer. */
  readonly check?: (reply: Authenticated) => void;
}

export function passAuthenticator(pass: () => string): Authenticator {
  return { version: pass, make: () => ({ pass: pass() }) };
}
