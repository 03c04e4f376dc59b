import { type Address, formatAddress } from '#common/address';
import type { ControlService } from '#common/control/channel';
import type { DaemonContext } from '#common/daemon';
import { messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { sleep } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import { type GrpcServer, serveGrpc } from './server.ts';

/** Serves gRPC, trying again while the port is in use. */
export async function listen(
  service: ControlService,
  address: Address,
  settings: Settings,
  { signal, keyring, tls }: DaemonContext,
): Promise<GrpcServer> {
  for (let tries = 0; ; tries++) {
    try {
      return await serveGrpc(service, {
        address,
        keyring,
        tls,
        maxConnections: settings['limit.connections'],
      });
    } catch (error) {
      const inUse = messageOf(error).includes('EADDRINUSE');
      if (!inUse || tries >= settings['master.port.maxretry']) {
        const reason = inUse ? 'the port is in use (see rss.master.port)' : messageOf(error);
        throw new ShoalError(
          'INVALID_CONFIG',
          `the master cannot listen on ${formatAddress(address)}: ${reason}`,
        );
      }
    }
    await sleep(systemClock, 1000, signal);
  }
}
