import { MessageChannel, type MessagePort, receiveMessageOnPort, Worker } from 'node:worker_threads';
import { SERVICE_NAME } from '#common/control/grpc-channel';
import { messageOf } from '#common/errors';
import { decode, encode } from '#common/protocol/messages';
import { systemClock, type Timer } from '#common/runtime/clock';
import type { Tls } from '#common/security/tls';
import type { BackupRenewer } from './lease.ts';
import { RENEWER_SOURCE } from './backup-renewer-source.ts';

/** Tasks that follow one another share the thread. */
const LINGER_MS = 10_000;

/** All that the thread needs to renew one lease. */
interface Renewal {
  readonly masters: readonly string[];
  readonly tls: Tls['portable'] | undefined;
  readonly path: string;
  readonly credential: string;
  readonly request: Uint8Array;
  readonly renewEveryMs: number;
}

/**
 * One thread that is the backup renewer of all leases. It must be running before a stall begins, so it starts with the first
 * lease. It calls the master only when a renewal is overdue, and never keeps the process alive.
 */
export class BackupRenewerThread {
  readonly #warn: (message: string) => void;
  /** For each lease, the pass that the thread has got since the last renewal. */
  readonly #passes = new Map<number, string | undefined>();
  #running: { readonly worker: Worker; readonly port: MessagePort } | undefined;
  #linger: Timer | undefined;
  #lastId = 0;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  add(tls: Tls | undefined): BackupRenewer {
    const id = ++this.#lastId;
    return {
      renewed: ({ application, credential, renewEveryMs }, masters) => {
        const request = new Uint8Array(encode('ApplicationRequest', { application }));
        const path = `/${SERVICE_NAME}/RenewApplication`;
        const renewal: Renewal = { masters, tls: tls?.portable, path, credential, request, renewEveryMs };
        this.#collectPasses();
        this.#passes.set(id, undefined);
        this.#linger?.cancel();
        if (!this.#running) this.#start();
        this.#running?.port.postMessage({ id, renewal });
      },
      newerPass: () => {
        this.#collectPasses();
        return this.#passes.get(id);
      },
      close: () => {
        this.#running?.port.postMessage({ id });
        if (this.#passes.delete(id) && this.#passes.size === 0)
          this.#linger = systemClock.after(LINGER_MS, this.#stop.bind(this), { background: true });
      },
    };
  }

  #start(): void {
    const { port1: port, port2 } = new MessageChannel();
    const failed = (error: unknown): void => {
      this.#running = undefined;
      port.close();
      this.#warn(`no thread can renew leases while this one computes: ${messageOf(error)}`);
    };
    try {
      // The process's flags and NODE_OPTIONS would load its preloads again, or have the source read as a module.
      const options = {
        eval: true,
        execArgv: [],
        env: {},
        workerData: { port: port2 },
        transferList: [port2],
      };
      const worker = new Worker(RENEWER_SOURCE, options).on('error', failed);
      worker.unref();
      this.#running = { worker, port };
    } catch (error) {
      failed(error);
    }
  }

  #stop(): void {
    void this.#running?.worker.terminate();
    this.#running = undefined;
  }

  /** It does not wait for the event loop, since the first push after a stall does not either. */
  #collectPasses(): void {
    for (let next; (next = this.#running && receiveMessageOnPort(this.#running.port));) {
      const { id, reply } = next.message as { id: number; reply: Uint8Array };
      if (this.#passes.has(id)) this.#passes.set(id, decode('ApplicationLease', reply).pass);
    }
  }
}
