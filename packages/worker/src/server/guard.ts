import { FrameType } from '#common/data/frame';
import { ShoalError } from '#common/errors';
import {
  MAX_BULK_BYTES,
  MAX_MESSAGE_BYTES,
  MAX_REQUEST_BYTES,
  MAX_STRANGER_BYTES,
} from '#common/protocol/limits';
import type { Authenticate, AuthenticatedInit } from '#common/protocol/messages';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import { peerChallenge } from '../replication/peer-proof.ts';
import type { Storage } from '../storage/index.ts';
import type { Accounts } from '../tenants/accounts.ts';
import type { Budget } from '../tenants/budget.ts';

const FOR_WORKERS: readonly number[] = [FrameType.replicate, FrameType.export];
const FOR_CLIENTS: readonly number[] = [
  FrameType.push,
  FrameType.discard,
  FrameType.manifests,
  FrameType.fetch,
];
const WITH_ATTEMPTS: readonly number[] = [FrameType.manifests, FrameType.fetch];

export interface GuardParts {
  readonly keyring: Keyring | undefined;
  readonly storage: Storage;
  readonly accounts: Accounts;
  readonly incarnation: string;
  /** This bounds each user's connections. */
  readonly connections: Budget;
}

/** Who is at the other end of one data connection, and what they may ask. */
export class Guard {
  readonly #parts: GuardParts;
  readonly #nonce: string;
  /** A worker has no application. */
  #caller: { readonly user: string; readonly application?: string; readonly key: string } | undefined;
  #release: (() => void) | undefined;

  constructor(parts: GuardParts, nonce: string) {
    this.#parts = parts;
    this.#nonce = nonce;
  }

  /** The user is empty for a worker, and in an open cluster. */
  get user(): string {
    return this.#caller?.user ?? '';
  }

  /** This is false before it has said who it is, and once the secret that vouched for it is withdrawn. */
  get known(): boolean {
    const { keyring } = this.#parts;
    return !keyring || (this.#caller !== undefined && keyring.has(this.#caller.key));
  }

  authenticate({ pass, proof, nonce }: Authenticate): AuthenticatedInit {
    const { keyring, incarnation, connections } = this.#parts;
    if (!keyring) return {};
    const caller = proof
      ? {
          user: '',
          application: undefined,
          key: keyring.checkProof(proof, 'data-caller', peerChallenge(incarnation, this.#nonce)),
        }
      : keyring.verify(pass, 'pass');
    if (this.#caller && this.#caller.application !== caller.application)
      throw new ShoalError('PERMISSION_DENIED', 'a connection serves one application');
    this.#release ??= connections.take(caller.user, 1);
    if (!this.#release) {
      const who = `user ${JSON.stringify(caller.user)}`;
      throw new ShoalError('UNAVAILABLE', `${who} has half of this worker's rss.limit.connections open`);
    }
    this.#caller = caller;
    return proof ? { proof: keyring.prove('data-server', peerChallenge(incarnation, nonce)) } : {};
  }

  /** Judges a frame by its prefix. A refusal here ends the connection. */
  screen(type: number, messageBytes: number, payloadBytes: number): void {
    const authenticates = type === FrameType.authenticate && payloadBytes === 0;
    if (!authenticates && !this.known)
      throw unauthenticated('this worker needs a pass before any other frame');
    let limit = authenticates ? MAX_STRANGER_BYTES : MAX_REQUEST_BYTES;
    if (WITH_ATTEMPTS.includes(type)) limit = MAX_BULK_BYTES;
    if (type === FrameType.export && this.#caller?.application === undefined) limit = MAX_MESSAGE_BYTES;
    if (messageBytes > limit) {
      const frame = `a frame of type ${type} has a message of ${messageBytes} bytes`;
      throw new ShoalError('LIMIT_EXCEEDED', `${frame}; the limit is ${limit}`);
    }
  }

  checkType(type: number): void {
    if (!this.#caller) return;
    const isWorker = this.#caller.application === undefined;
    if ((isWorker ? FOR_CLIENTS : FOR_WORKERS).includes(type))
      throw new ShoalError(
        'PERMISSION_DENIED',
        `frames of type ${type} are not for ${isWorker ? 'workers' : 'clients'}`,
      );
  }

  /** A shuffle that was found on disk has no owner until the master names one. It is sealed, but could be read. */
  checkOwner(shuffle: string, use: 'read' | 'write'): void {
    const application = this.#caller?.application;
    if (application === undefined) return;
    const owner = this.#parts.accounts.of(shuffle)?.application;
    if (owner === application || this.#parts.storage.usage(shuffle).length === 0) return;
    if (owner !== undefined) this.checkApplication(owner, shuffle);
    if (use === 'read')
      throw new ShoalError(
        'UNAVAILABLE',
        `this worker has not heard from the master whose shuffle ${shuffle} is`,
      );
  }

  checkApplication(owner: string, shuffle: string): void {
    if (owner !== (this.#caller?.application ?? owner))
      throw new ShoalError('PERMISSION_DENIED', `shuffle ${shuffle} is another application's`);
  }

  close(): void {
    this.#release?.();
  }
}
