import type { ControlChannel, ControlService } from '#common/control/channel';
import { MasterClient } from '#common/control/master-client';
import { MasterList } from '#common/control/master-list';
import type { Daemon } from '#common/daemon';
import { ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';

const HTTP_CALL_MS = 10_000;

/** For HTTP routes, which are calls like any other. `toLeader` gives a channel while another master leads. */
export function ownCalls(
  service: ControlService,
  toLeader?: () => ControlChannel | undefined,
): NonNullable<Daemon['callsAs']> {
  const channel: ControlChannel = {
    masters: new MasterList(['']),
    call: (method, request, timeoutMs, signal, credential) =>
      toLeader?.()?.call(method, request, timeoutMs, signal, credential) ??
      service.handle(method, request, AbortSignal.timeout(Math.ceil(timeoutMs)), credential),
    attach() {
      throw new ShoalError('UNSUPPORTED', 'only a worker attaches');
    },
    close: () => undefined,
  };
  return (credential) =>
    new MasterClient(channel, { clock: systemClock, timeoutMs: HTTP_CALL_MS, credential });
}
