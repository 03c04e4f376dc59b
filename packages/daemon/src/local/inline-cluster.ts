import { setMaxListeners } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { ControlChannel } from '#common/control/channel';
import { inlineChannel } from '#common/control/inline-channel';
import type { Daemon } from '#common/daemon';
import { ShoalError } from '#common/errors';
import { openObjectStore } from '#common/remote/open';
import { openCheckedStore } from '#common/remote/open-checked';
import { systemClock } from '#common/runtime/clock';
import { INLINE_DOMAIN, inlineClusters } from '#common/runtime/inline-clusters';
import { MemoryNetwork } from './memory-network.ts';
import { ownPlace } from '#common/runtime/place';
import { systemRandom } from '#common/runtime/random';
import { Keyring } from '#common/security/keyring';
import { createMaster } from '#master/master';
import type { KeyValueStore } from '#master/store/key-value-store';
import { systemDisk } from '#worker/disk/system-disk';
import { createWorker } from '#worker/worker';
import { removeLater } from '#common/runtime/temporary-path';
import type { Config } from './daemon-process.ts';
import { type LocalCluster, readOptions, settingsOf, workerBaseDirs } from './options.ts';

/** Nothing outlives the cluster, so nothing would read the master's state again. */
const NO_STORE: KeyValueStore = {
  entries: () => [],
  write: () => Promise.resolve(),
  close: () => Promise.resolve(),
};

/** A master and workers in this thread, joined to its clients through memory. */
export async function startInlineCluster(workers: number, config: Config): Promise<LocalCluster> {
  const { chosen, disks } = readOptions(workers, config);
  const pointless = Object.keys(chosen).find((key) =>
    /^(tls|ha|http)\.|\.port$|^(master\.address|bind\.host|advertise\.host|worker\.threads)$/.test(key),
  );
  if (pointless)
    throw new ShoalError(
      'INVALID_CONFIG',
      `an inline cluster has no sockets or threads, so it takes no rss.${pointless}`,
    );
  const host = systemRandom.hex(8) + INLINE_DOMAIN;
  const address = `${host}:1`;
  const folders = [tmpdir(), ...disks].map((parent) => removeLater(mkdtempSync(join(parent, 'shoal-'))));
  const paths = folders.map(({ path }) => path);
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const daemons: Pick<Daemon, 'stop'>[] = [];
  const stop = async (): Promise<void> => {
    inlineClusters.delete(host);
    stopping.abort(new ShoalError('CLOSED', 'the inline cluster has been stopped'));
    await Promise.allSettled(daemons.map((daemon) => daemon.stop()));
    for (const folder of folders) folder[Symbol.dispose]();
  };

  try {
    const settings = settingsOf('master', chosen, paths[0]!);
    const log = pino({ level: 'silent' }, { write: () => undefined });
    const shared = { log, clock: systemClock, random: systemRandom, keyring: Keyring.of(settings) };
    const remote = await openCheckedStore(settings, log);
    stopping.signal.addEventListener('abort', () => remote?.close());
    const master = await createMaster(settings, {
      ...shared,
      remote,
      store: NO_STORE,
      registry: new Registry(),
    });
    daemons.push(master);
    const network = new MemoryNetwork();
    const channel = (): ControlChannel => inlineChannel(master, address, stopping.signal);
    for (let index = 0; index < workers; index++) {
      const own = settingsOf(
        'worker',
        { ...chosen, 'worker.base.dirs': workerBaseDirs(paths, index, chosen) },
        paths[0]!,
      );
      const worker = await createWorker(own, {
        ...shared,
        network,
        remote: await openObjectStore(own),
        channel: channel(),
        registry: new Registry(),
        bindHost: host,
        advertiseHost: host,
        place: ownPlace(own),
        disk: systemDisk(own['sys.block.dir']),
      });
      daemons.push(worker);
      // A worker that ends shows in the calls that need it.
      void Promise.allSettled([worker.ended]);
      await worker.started;
    }
    inlineClusters.set(host, { network, channel });
    return { address, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
