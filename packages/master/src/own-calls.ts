import type { ControlChannel, ControlService } from '#common/control/channel';
import { inlineChannel } from '#common/control/inline-channel';
import { MasterClient } from '#common/control/master-client';
import type { Daemon } from '#common/daemon';
import { systemClock } from '#common/runtime/clock';

const HTTP_CALL_MS = 10_000;

/** Lets HTTP routes make calls like any other caller. `toLeader` gives a channel while another master leads. */
export function ownCalls(
  service: ControlService,
  toLeader?: () => ControlChannel | undefined,
): NonNullable<Daemon['callsAs']> {
  const own = inlineChannel(service, 'this address');
  const channel: ControlChannel = { ...own, call: (...call) => (toLeader?.() ?? own).call(...call) };
  return (credential) =>
    new MasterClient(channel, { clock: systemClock, timeoutMs: HTTP_CALL_MS, credential });
}
