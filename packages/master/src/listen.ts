import { type Address, formatAddress } from '#common/address';
import type { ControlService } from '#common/control/channel';
import { messageOf, ShoalError } from '#common/errors';
import { systemClock } from '#common/runtime/clock';
import { sleep } from '#common/runtime/waiting';
import { type GrpcServer, serveGrpc } from './grpc-server.ts';

/** Serves gRPC, trying again while the port is in use. */
export async function listen(
  service: ControlService,
  address: Address,
  retries: number,
  signal: AbortSignal,
): Promise<GrpcServer> {
  for (let tries = 0; ; tries++) {
    try {
      return await serveGrpc(service, address);
    } catch (error) {
      const inUse = messageOf(error).includes('EADDRINUSE');
      if (!inUse || tries >= retries) {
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
