import type { Chunk, Init } from '../protocol/messages.ts';
import { abortable, ignore } from '../runtime/waiting.ts';
import type { Allocate, DataConnection, Reply, Request } from './data-connection.ts';
import type { Peer, RequestMessage } from './frame.ts';

export interface ChunkOptions {
  /** Chunks asked for before they are needed. */
  readonly ahead: number;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
  readonly allocate?: Allocate | undefined;
}

/** Opens a cursor on a worker and yields its chunks. Leaving early closes the cursor. */
export async function* streamChunks<Name extends 'fetch' | 'export'>(
  connection: DataConnection,
  name: Name,
  request: (peer: Peer) => Init<RequestMessage<Name>>,
  { ahead, timeoutMs, signal, allocate }: ChunkOptions,
): AsyncGenerator<Reply<Chunk>> {
  const cursor = connection.nextId();
  const opening = (peer: Peer): Request<Name> => ({ message: { ...request(peer), cursor } });
  const asked: Promise<Reply<Chunk>>[] = [connection.negotiated(name, opening, timeoutMs, allocate)];
  let ended = false;
  try {
    while (!ended) {
      const chunk = await abortable(asked.shift()!, signal);
      ended = chunk.message.last;
      while (!ended && asked.length < ahead) {
        const next = connection.negotiated('next', () => ({ message: { cursor } }), timeoutMs, allocate);
        // Its failure is thrown when its turn comes, if it ever does.
        next.catch(ignore);
        asked.push(next);
      }
      yield chunk;
    }
  } finally {
    if (!ended) connection.request('closeCursor', { cursor }, timeoutMs).catch(ignore);
  }
}
