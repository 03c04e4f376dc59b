import type { ControlChannel, ControlService, Method } from '#common/control/channel';
import { MasterList } from '#common/control/master-list';
import { fromFailure, ShoalError, toFailure } from '#common/errors';
import { runningClock } from '#common/runtime/running-clock';
import { abortable, deferred } from '#common/runtime/waiting';
import type { End, Wires } from './wires.ts';
import { Process } from './world.ts';

/** About when gRPC's pings give up on a connection. */
const KEEPALIVE_MS = 6500;

/** Stands in for gRPC: the same encoded messages, over the simulated wires. */
export class ControlNetwork {
  master: { process: Process; service: ControlService } | undefined;
  /** Sees each call as the master gets it. */
  onCall: ((method: Method, from: Process) => void) | undefined;
  readonly #wires: Wires;

  constructor(wires: Wires) {
    this.#wires = wires;
  }

  channelOf(process: Process): ControlChannel {
    const wires = this.#wires;
    return {
      masters: new MasterList(['master']),
      call: async (method, request, timeoutMs, signal) => {
        const reply = deferred<Uint8Array>();
        const { near, far, service, close } = this.#dial(process, reply.reject);
        const caller = new AbortController();
        near.receive = (bytes) => void reply.resolve(bytes);
        far.hangUp = () => caller.abort(GONE);
        far.receive = (bytes) => {
          this.onCall?.(method, process);
          service!.handle(method, bytes, caller.signal).then(
            (answer) => {
              far.hangUp = () => undefined;
              wires.send(far, Buffer.from(answer));
            },
            (error) => wires.close(far, JSON.stringify(toFailure(error))),
          );
          return undefined;
        };
        wires.send(near, Buffer.from(request));
        const deadline = runningClock(process.clock).after(timeoutMs, () =>
          reply.reject(unreachable('deadline exceeded')),
        );
        try {
          return await abortable(reply.promise, signal);
        } finally {
          deadline.cancel();
          close();
        }
      },
      attach: (listener) => {
        const { near, far, service, close } = this.#dial(process, (error) => listener.closed(error));
        near.receive = (bytes) => void listener.message(bytes);
        far.hangUp = () => undefined;
        far.receive = (first) => {
          const served = service!.attach({
            send: (message) => wires.send(far, Buffer.from(message)),
            close: (error) => wires.close(far, JSON.stringify(toFailure(error))),
          });
          far.hangUp = (reason) => served.closed(unreachable(reason));
          far.receive = (bytes) => void served.message(bytes);
          return far.receive(first);
        };
        return { send: (message) => wires.send(near, Buffer.from(message)), close };
      },
      close: () => undefined,
    };
  }

  #dial(process: Process, failed: (error: ShoalError) => void) {
    const wires = this.#wires;
    const master = this.master?.process.alive ? this.master : undefined;
    const [near, far]: [End, End] = wires.connect(
      process,
      master?.process ?? new Process(process.world, 'master'),
    );
    if (!master) wires.close(far, 'ECONNREFUSED');
    const close = () => {
      keepalive.cancel();
      wires.close(near);
    };
    near.hangUp = (reason) => {
      close();
      failed(reason.startsWith('{') ? fromFailure(JSON.parse(reason) as ShoalError) : unreachable(reason));
    };
    const ping = (wasSilent: boolean) =>
      process.clock.after(KEEPALIVE_MS, () => {
        const silent = far.process.frozen || wires.isCut(process.host, 'master');
        if (silent && wasSilent) near.hangUp('keepalive timed out');
        else keepalive = ping(silent);
      });
    let keepalive: { cancel(): void } = ping(false);
    return { near, far, service: master?.service, close };
  }
}

const GONE = new ShoalError('ABORTED', 'the caller has gone');

function unreachable(reason: string) {
  return new ShoalError('UNAVAILABLE', `cannot reach the master: ${reason}`);
}
