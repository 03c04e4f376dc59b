import { ShoalError, toShoalError } from '../errors.ts';
import { systemClock } from '../runtime/clock.ts';
import { runningClock } from '../runtime/running-clock.ts';
import { abortable, abortError } from '../runtime/waiting.ts';
import type { ControlChannel, ControlService, Link, LinkListener } from './channel.ts';
import { MasterList } from './master-list.ts';

/** A channel to a master in this thread. Calls fail once `stopped` aborts. */
export function inlineChannel(
  service: ControlService,
  address: string,
  stopped?: AbortSignal,
): ControlChannel {
  return {
    masters: new MasterList([address]),
    async call(method, request, timeoutMs, signal, credential) {
      const call = new AbortController();
      const late = (): void => {
        call.abort(new ShoalError('UNAVAILABLE', `the master at ${address} does not answer`));
      };
      const end = (): void => {
        call.abort(abortError(signal?.aborted ? signal : stopped!));
      };
      const timer = runningClock(systemClock).after(timeoutMs, late);
      for (const one of [signal, stopped]) one?.addEventListener('abort', end);
      try {
        if (signal?.aborted || stopped?.aborted) end();
        // Without a turn of the event loop, a caller that repeats a call would shut out everything else.
        await abortable(new Promise(setImmediate), call.signal);
        return await abortable(service.handle(method, request, call.signal, credential), call.signal);
      } catch (error) {
        throw toShoalError(error);
      } finally {
        timer.cancel();
        for (const one of [signal, stopped]) one?.removeEventListener('abort', end);
      }
    },
    attach: (listener) => attach(service, listener),
    close: () => undefined,
  };
}

function attach(service: ControlService, worker: LinkListener): Link {
  let open = true;
  const linkTo = (listener: () => LinkListener): Link => ({
    send: (message) => void setImmediate(() => open && listener().message(message)),
    close(error = new ShoalError('UNAVAILABLE', 'the stream was closed')) {
      if (open) setImmediate(() => listener().closed(error));
      open = false;
    },
  });
  const master = service.attach(linkTo(() => worker));
  return linkTo(() => master);
}
