import jwt from 'jsonwebtoken';
import { LRUCache } from 'lru-cache';
import { ShoalError } from '../errors.ts';
import type { Settings } from '../settings/keys.ts';
import { readText, reloading, type ReloadLog } from './reloading.ts';
import { parseSecrets, type SigningKey } from './secrets.ts';

/** What a token says. Its kind keeps one from being used as another. */
export type Claims =
  /** A user's token comes from `shoal token`. */
  | { readonly kind: 'user'; readonly user: string; readonly admin: boolean }
  /** A sign-in gives a session. It is no `user` token, since workers cannot know when it has been ended. */
  | {
      readonly kind: 'session';
      readonly account: string;
      readonly user: string;
      readonly admin: boolean;
      readonly begunMs: number;
      readonly nonce: string;
    }
  /** A browser keeps this while it is away at an identity provider. */
  | { readonly kind: 'flow'; readonly state: string; readonly nonce: string; readonly verifier: string }
  /** The master gives an application a pass to show to workers. */
  | { readonly kind: 'pass'; readonly user: string; readonly application: string }
  /** A daemon shows a ticket to a master. The nonce is its challenge to that master. */
  | { readonly kind: 'ticket'; readonly nonce: string }
  | { readonly kind: 'proof'; readonly role: ProofRole; readonly challenge: string };

/** Each end of each exchange has its own, so that a proof cannot be reflected or carried elsewhere. */
type ProofRole = 'master' | 'worker' | 'data-caller' | 'data-server' | 'raft-caller' | 'raft-server';

/** `key` is the id of the secret that signed them. */
export type Verified<Kind extends Claims['kind']> = Extract<Claims, { kind: Kind }> & {
  readonly key: string;
  /** It expires at this time, in seconds. */
  readonly exp?: number;
};

/** It need only outlast the difference between two hosts' clocks. */
const TICKET_MS = 3600_000;

/** The token in an `Authorization` header. */
export function bearerIn(header = ''): string | undefined {
  return /^Bearer +(.*)$/i.exec(header)?.[1];
}

export function unauthenticated(message: string): ShoalError {
  return new ShoalError('UNAUTHENTICATED', message);
}

/** The cluster's secrets, as their file has them now. The first signs, and all of them verify. */
export class Keyring {
  readonly #keys: () => readonly SigningKey[];
  readonly #cluster: string;
  /** A caller shows the same token with every call, and a master looks at it before and after it reads the request. */
  readonly #checked = new LRUCache<string, { payload: jwt.JwtPayload; key: string }>({ max: 4096 });

  constructor(file: string, cluster: string, log?: ReloadLog) {
    this.#cluster = cluster;
    const read = (): string => readText(file, 'auth.secret.file');
    this.#keys = reloading({ name: 'the secrets', read, make: (text) => parseSecrets(text, file) }, log);
  }

  /** Gives undefined for an open cluster. */
  static of(settings: Settings, log?: ReloadLog): Keyring | undefined {
    const file = settings['auth.secret.file'];
    return file === undefined ? undefined : new Keyring(file, settings['cluster.name'], log);
  }

  get signingKey(): string {
    return this.#keys()[0]!.id;
  }

  has(key: string): boolean {
    return this.#keys().some(({ id }) => id === key);
  }

  sign(claims: Claims, lifeMs?: number): string {
    const { key } = this.#keys()[0]!;
    const expiry = lifeMs === undefined ? {} : { exp: (Date.now() + lifeMs) / 1000 };
    return jwt.sign({ ...claims, ...expiry, aud: this.#cluster }, key, { algorithm: 'HS256' });
  }

  verify<Kind extends Claims['kind']>(token: string, ...kinds: Kind[]): Verified<Kind> {
    const { payload, key } = this.#checkSignature(token);
    if (payload.aud !== this.#cluster) {
      const [theirs, ours] = [payload.aud, this.#cluster].map((name) => JSON.stringify(name));
      throw unauthenticated(`the token was made with rss.cluster.name ${theirs}, and this is ${ours}`);
    }
    if (payload.exp !== undefined && payload.exp * 1000 <= Date.now()) {
      const [then, now] = [new Date(payload.exp * 1000), new Date()].map((date) => date.toISOString());
      throw unauthenticated(`the token expired at ${then}, and it is ${now}`);
    }
    if (!kinds.includes(payload.kind as Kind))
      throw unauthenticated('the token is not of a kind for this use');
    return { ...payload, key } as Verified<Kind>;
  }

  ticket(nonce = ''): string {
    return this.sign({ kind: 'ticket', nonce }, TICKET_MS);
  }

  /** Shows knowledge of the secret to the one who chose the challenge, and is of no use to anyone else. */
  prove(role: ProofRole, challenge: string): string {
    return this.sign({ kind: 'proof', role, challenge });
  }

  /** Gives the id of the secret that was proved. */
  checkProof(proof: string, role: ProofRole, challenge: string): string {
    const claims = this.verify(proof, 'proof');
    if (claims.role !== role || claims.challenge !== challenge)
      throw unauthenticated('the proof of the cluster secret answers another challenge');
    return claims.key;
  }

  #checkSignature(token: string): { payload: jwt.JwtPayload; key: string } {
    const known = this.#checked.get(token);
    if (known && this.has(known.key)) return known;
    for (const { id, key } of this.#keys()) {
      try {
        const payload = jwt.verify(token, key, { algorithms: ['HS256'], ignoreExpiration: true });
        if (typeof payload !== 'object') continue;
        this.#checked.set(token, { payload, key: id });
        return { payload, key: id };
      } catch {
        // Another secret may have signed it.
      }
    }
    throw unauthenticated("the token is damaged, or was not signed with this cluster's secret");
  }
}
