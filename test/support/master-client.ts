import { openGrpcChannel } from '#common/control/grpc-channel';
import { MasterClient } from '#common/control/master-client';
import { systemClock } from '#common/runtime/clock';
import { addresses } from '#common/settings/address-types';

/** Calls to the master with no SDK in between. `address` is as in `rss.master.address`, with its ports. */
export function masterClient(address: string, timeoutMs = 30_000, credential?: string): MasterClient {
  const channel = openGrpcChannel(addresses.parse(address)!.map(({ host, port }) => ({ host, port: port! })));
  return new MasterClient(channel, { clock: systemClock, timeoutMs, credential });
}

export async function askMaster<T>(
  { address }: { readonly address: string },
  ask: (master: MasterClient) => Promise<T>,
): Promise<T> {
  const master = masterClient(address);
  try {
    return await ask(master);
  } finally {
    master.close();
  }
}
