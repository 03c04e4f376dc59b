import { messageOf, type ShoalError } from '#common/errors';
import { decode, encode } from '#common/protocol/messages';
import type { Random } from '#common/runtime/random';
import { type Keyring, unauthenticated } from '#common/security/keyring';
import type { ControlChannel, Link, LinkListener } from '#common/control/channel';

/** A worker's channel, on whose streams nothing passes until each end has proved the secret to the other. */
export function provenChannel(channel: ControlChannel, keyring: Keyring, random: Random): ControlChannel {
  return {
    masters: channel.masters,
    call: channel.call.bind(channel),
    close: channel.close.bind(channel),
    attach: (listener) => attach(channel, keyring, random.hex(16), listener),
  };
}

function attach(channel: ControlChannel, keyring: Keyring, nonce: string, listener: LinkListener): Link {
  /** No more than the registration, since the rest only follows a command. */
  const held: Uint8Array[] = [];
  let provedKey: string | undefined;
  const refuse = (error: ShoalError): void => {
    link.close();
    listener.closed(error);
  };
  const receive = (bytes: Uint8Array): void => {
    const { challenge } = decode('Challenged', bytes);
    if (challenge) {
      provedKey = keyring.checkProof(challenge.proof, 'master', nonce);
      link.send(encode('WorkerMessage', { proof: keyring.prove('worker', challenge.nonce) }));
      for (const message of held.splice(0)) link.send(message);
    } else if (provedKey === undefined) throw new Error('it has no rss.auth.secret.file');
    else if (!keyring.has(provedKey)) throw new Error('its secret has been withdrawn');
    else listener.message(bytes);
  };
  const link = channel.attach(
    {
      closed: listener.closed.bind(listener),
      message(bytes) {
        try {
          receive(bytes);
        } catch (error) {
          refuse(unauthenticated(`the master has not proved the cluster secret: ${messageOf(error)}`));
        }
      },
    },
    keyring.ticket(nonce),
  );
  return {
    send(message) {
      if (provedKey === undefined) held.push(message);
      else link.send(message);
    },
    close: link.close.bind(link),
  };
}
