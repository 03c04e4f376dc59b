import type { Link, LinkListener } from '#common/control/channel';
import { type ShoalError, toShoalError } from '#common/errors';
import { decode, encode } from '#common/protocol/messages';
import { every, systemClock } from '#common/runtime/clock';
import { systemRandom } from '#common/runtime/random';
import { type Keyring, unauthenticated } from '#common/security/keyring';

/** Fresh proofs let a stream outlast a change of secret. The first must come within two periods. */
const CHALLENGE_MS = 5000;

/** Refuses a stream before anything is read from it. Gives the worker's challenge. */
export function checkTicket(keyring: Keyring, ticket: string | undefined): string {
  if (!ticket)
    throw unauthenticated('the master has a cluster secret, and this worker has no rss.auth.secret.file');
  try {
    return keyring.verify(ticket, 'ticket').nonce;
  } catch (error) {
    throw unauthenticated(
      `the master does not take this worker's rss.auth.secret.file: ${toShoalError(error).message}`,
    );
  }
}

/** Hands a stream to `attach` once the worker has proved the secret. A ticket alone could be a replay. */
export function challengeWorker(
  link: Link,
  keyring: Keyring,
  theirNonce: string,
  attach: (link: Link) => LinkListener,
): LinkListener {
  const nonce = systemRandom.hex(16);
  let inner: LinkListener | undefined;
  let provedKey = '';
  let challenges = 0;
  let open = true;
  const close = (error?: ShoalError): void => {
    open = false;
    timer.cancel();
    link.close(error);
  };
  const end = (error: ShoalError): void => {
    if (!open) return;
    close(error);
    inner?.closed(error);
  };
  const challenge = (): void => {
    if (!inner && challenges++ >= 2) end(unauthenticated('no proof of the cluster secret came'));
    else link.send(encode('Command', { challenge: { nonce, proof: keyring.prove('master', theirNonce) } }));
  };
  const timer = every(systemClock, CHALLENGE_MS, challenge);
  challenge();

  const receive = (bytes: Uint8Array): void => {
    const { proof } = decode('Proved', bytes);
    if (proof) {
      provedKey = keyring.checkProof(proof, 'worker', nonce);
      inner ??= attach({ send: link.send.bind(link), close });
    } else if (inner && keyring.has(provedKey)) inner.message(bytes);
    else throw unauthenticated('the worker has not proved a secret that the master has now');
  };
  return {
    closed: end,
    message(bytes) {
      try {
        if (open) receive(bytes);
      } catch (error) {
        end(toShoalError(error));
      }
    },
  };
}
