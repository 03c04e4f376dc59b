import type { Authenticator } from '#common/data/authenticator';
import type { Endpoint } from '#common/protocol/messages';
import type { Random } from '#common/runtime/random';
import type { Keyring } from '#common/security/keyring';

/** What a worker's proof answers. With the incarnation in it, one who takes over a dead worker's port cannot pass it on. */
export function peerChallenge(incarnation: string, nonce: string): string {
  return `${incarnation}/${nonce}`;
}

/** Proves the secret on a connection to another worker. */
export function peerAuthenticator(
  keyring: Keyring,
  random: Random,
  { incarnation }: Endpoint,
): Authenticator {
  const nonce = random.hex(16);
  return {
    version: () => keyring.signingKey,
    make: (theirs) => ({ nonce, proof: keyring.prove('data-caller', peerChallenge(incarnation, theirs)) }),
    check({ proof }) {
      keyring.checkProof(proof, 'data-server', peerChallenge(incarnation, nonce));
    },
  };
}
