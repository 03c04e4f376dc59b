import { Gauge } from 'prom-client';
import { openGrpcChannel } from '#common/control/grpc-channel';
import { provenChannel } from './control/proven-channel.ts';
import type { Daemon, DaemonContext } from '#common/daemon';
import { openCheckedStore } from '#common/remote/open-checked';
import { canReceiveInto } from '#common/runtime/receive-into';
import { systemClock } from '#common/runtime/clock';
import { resolveBindHost } from '#common/runtime/exposure';
import { ownPlace } from '#common/runtime/place';
import { systemRandom } from '#common/runtime/random';
import { TcpNetwork } from '#common/runtime/tcp-network';
import type { Settings } from '#common/settings/keys';
import { systemDisk } from './disk/system-disk.ts';
import { addressToward } from './own-address.ts';
import { RemoteThread } from './threads/remote-thread.ts';
import { createWorker } from './worker.ts';

const WILDCARDS = ['0.0.0.0', '::'];

/** Starts a worker on the real clock, disk and network. */
export async function startWorker(settings: Settings, context: DaemonContext): Promise<Daemon> {
  const masters = settings['master.address'];
  const route = (): Promise<string> =>
    addressToward(masters, settings['register.worker.timeout'], context.signal);
  const host = settings['bind.host'] ?? (await route());
  const bindHost = await resolveBindHost(host, settings);
  const advertiseHost = settings['advertise.host'] ?? (WILDCARDS.includes(bindHost) ? await route() : host);

  const { keyring, tls } = context;
  const mode = (await canReceiveInto()) ? 'onread' : 'data';
  new Gauge({
    name: 'shoal_worker_receive_mode',
    help: '1 for how pushes are received: onread puts them straight into the pool, and data copies them once more.',
    labelNames: ['mode'],
    registers: [context.registry],
  }).set({ mode }, 1);

  const remote = await openCheckedStore(settings, context.log);
  const grpc = openGrpcChannel(masters, tls);
  const channel = keyring ? provenChannel(grpc, keyring, systemRandom) : grpc;
  try {
    return await createWorker(settings, {
      ...context,
      bindHost,
      advertiseHost,
      channel,
      remote,
      place: ownPlace(settings),
      clock: systemClock,
      random: systemRandom,
      network: new TcpNetwork(mode, tls),
      disk: systemDisk(settings['sys.block.dir']),
      startThread: (plan, events) =>
        RemoteThread.start({ ...plan, mode, logLevel: context.live.baseLevel }, events, context.live),
    });
  } catch (error) {
    channel.close();
    remote?.close();
    throw error;
  }
}
