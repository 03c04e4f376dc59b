import type { Socket } from 'node:net';
import { messageOf, ShoalError } from '#common/errors';
import { systemRandom } from '#common/runtime/random';
import { type Keyring, unauthenticated } from '#common/security/keyring';

const GREETING = 'shoal-raft/1';
const MAX_LINE_BYTES = 4096;

interface Handshake {
  readonly side: 'caller' | 'server';
  readonly keyring: Keyring | undefined;
  /** The id of the node that is called. A proof for one node is no use at another. */
  readonly target: string;
}

/**
 * Each end sends a line with the greeting and a nonce, and then a line with its proof for the other's nonce, which is
 * empty in an open cluster. Gives the id of the secret that the peer proved.
 */
export async function shakeHands(
  socket: Socket,
  { side, keyring, target }: Handshake,
): Promise<string | undefined> {
  const nonce = systemRandom.hex(16);
  socket.write(`${GREETING} ${nonce}\n`);
  const [greeting, theirs] = (await readLine(socket)).split(' ');
  if (greeting !== GREETING) throw new Error('the peer is not a Shoal master, or differs in rss.tls.enabled');
  socket.write(`${keyring?.prove(`raft-${side}`, `${target}/${theirs}`) ?? ''}\n`);
  const proof = await readLine(socket);
  if (Boolean(proof) !== Boolean(keyring))
    throw unauthenticated('only one of the two masters has rss.auth.secret.file');
  try {
    return keyring?.checkProof(
      proof,
      side === 'caller' ? 'raft-server' : 'raft-caller',
      `${target}/${nonce}`,
    );
  } catch (error) {
    throw unauthenticated(`the masters differ in their secret, or in their nodes: ${messageOf(error)}`);
  }
}

/** Leaves what follows the line unread. */
function readLine(socket: Socket): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    const finish = (): Socket => socket.off('readable', read).off('close', closed);
    const closed = (): void => {
      finish();
      reject(socket.errored ?? new ShoalError('CLOSED', 'the peer hung up'));
    };
    const read = (): void => {
      for (let byte: unknown; text.length <= MAX_LINE_BYTES && (byte = socket.read(1)) instanceof Buffer;) {
        if (byte[0] === 0x0a) {
          finish();
          resolve(text);
          return;
        }
        text += byte.toString('latin1');
      }
      if (text.length > MAX_LINE_BYTES) socket.destroy(new Error('the peer is not a Shoal master'));
    };
    if (socket.destroyed) closed();
    else socket.on('readable', read).on('close', closed);
  });
}
