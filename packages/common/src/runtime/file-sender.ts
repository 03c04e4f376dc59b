import type net from 'node:net';
import type { FilePart, Part, Socket } from './network.ts';
import { ignore } from './waiting.ts';

/** Node does not publish a socket's descriptor, nor drop its handle before that is closed. */
interface WithHandle {
  _handle: { fd: number } | null;
}

/**
 * Writes parts of files to a plain socket, in order with its other writes. The kernel sends them without a copy. When the
 * socket is full, a few bytes go through Node, which alone can wait for room.
 */
export class FileSender {
  readonly #socket: net.Socket;
  readonly #writeBytes: (parts: readonly Uint8Array[], written?: () => void) => void;
  /** There is no more than one write for each unanswered request. */
  readonly #queue: Parameters<Socket['write']>[] = [];

  constructor(socket: net.Socket, writeBytes: (parts: readonly Uint8Array[], written?: () => void) => void) {
    this.#socket = socket;
    this.#writeBytes = writeBytes;
  }

  write(parts: readonly Part[], written?: () => void): void {
    if (this.#queue.length === 0 && parts.every((part) => part instanceof Uint8Array))
      this.#writeBytes(parts, written);
    else if (this.#queue.push([parts, written]) === 1) void this.#drain();
  }

  async #drain(): Promise<void> {
    for (let next; (next = this.#queue[0]); this.#queue.shift()) {
      const [parts, written] = next;
      for (const part of parts)
        await (part instanceof Uint8Array ? this.#sendBytes(part) : this.#sendFile(part));
      written?.();
    }
  }

  /** Resolves when the kernel has these bytes, and so all that were written before them. */
  #sendBytes(bytes: Uint8Array): Promise<void> {
    return new Promise((resolve) => this.#writeBytes([bytes], resolve));
  }

  async #sendFile(part: FilePart): Promise<void> {
    const socket = this.#socket as unknown as WithHandle;
    for (let sent = 0; sent < part.length && socket._handle;) {
      sent += part.sendTo(socket._handle.fd, sent);
      if (sent === part.length) return;
      const bytes = await part.read(sent).catch(ignore);
      // The frame cannot be finished. The reader asks again, and that read reports any damage.
      if (!bytes) return void this.#socket.destroy();
      sent += bytes.length;
      await this.#sendBytes(bytes);
    }
  }
}
