import type { Chunk, Init } from '../protocol/messages.ts';
import { abortable, ignore } from '../runtime/waiting.ts';
import type { DataConnection, Reply } from './data-connection.ts';

export type CursorOpening =
  | { readonly name: 'fetch'; readonly request: Init<'Fetch'> }
  | { readonly name: 'export'; readonly request: Init<'Export'> };

export interface ChunkOptions {
  /** Chunks asked for before they are needed. */
  readonly ahead: number;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal;
}

/** Opens a cursor on a worker and yields its chunks. Leaving early closes the cursor. */
export async function* streamChunks(
  connection: DataConnection,
  opening: CursorOpening,
  { ahead, timeoutMs, signal }: ChunkOptions,
): AsyncGenerator<Reply<Chunk>> {
  const cursor = connection.nextId();
  const asked = [connection.request(opening.name, { ...opening.request, cursor }, timeoutMs)];
  let ended = false;
  try {
    while (!ended) {
      const chunk = await abortable(asked.shift()!, signal);
      ended = chunk.message.last;
      while (!ended && asked.length < ahead) {
        const next = connection.request('next', { cursor }, timeoutMs);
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
