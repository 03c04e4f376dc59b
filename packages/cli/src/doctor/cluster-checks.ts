import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createConnection } from 'node:net';
import pLimit from 'p-limit';
import { type Application, connect, type ShuffleOptions } from '#client/index';
import { type Address, formatAddress } from '#common/address';
import { messageOf } from '#common/errors';
import { VERSION } from '#common/installation';
import type { ClusterStatus, WorkerStatus } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import { Tls } from '#common/security/tls';
import { tokenOf } from '#common/security/token-setting';
import { CLIENT_SECURITY_KEYS, type Settings, textOf } from '#common/settings/keys';
import type { LoadedSettings } from '#common/settings/load';
import { usingMasterOf } from '../admin/master-connection.ts';
import { count } from '../admin/tables.ts';
import { probeReadiness } from '../deploy/probe.ts';
import { attempt, type Finding, judgeDescriptors } from './finding.ts';

const CONNECT_MS = 3000;
const SHUFFLE_MS = 15_000;
const WORKERS_AT_ONCE = 16;

/** Tries the running cluster from this host, as a job would. */
export async function checkCluster(loaded: LoadedSettings): Promise<Finding[]> {
  const { settings } = loaded;
  let status: ClusterStatus | undefined;
  const first = await attempt('master', async () => {
    status = await usingMasterOf(loaded, ({ prompt }) => prompt.call('GetStatus', {}));
    return `cluster ${status.cluster} has ${count(status.workers.length, 'worker')}`;
  });
  if (!status) return [first];
  const { masters, workers } = status;
  const findings = [first];
  for (const { node, address, role } of masters) {
    findings.push(
      await attempt(`master ${node}`, async () => {
        if (role === 'down') throw new Error('it is down');
        const { hostname, port } = new URL(`rss://${address}`);
        await reach({ host: hostname.replace(/^\[|\]$/g, ''), port: Number(port) });
        return `${address} answers, as the ${role}`;
      }),
    );
  }
  const limit = pLimit(WORKERS_AT_ONCE);
  findings.push(...(await limit.map(workers, (worker) => checkWorker(worker, settings))).flat());

  const active = workers.filter(({ state }) => state === 'active');
  const shuffleThrough = (worker: WorkerStatus): Promise<Finding> =>
    attempt(`shuffle through ${nameOf(worker)}`, () => tinyShuffle(loaded, 1, { tags: [worker.id] }));
  findings.push(...(await limit.map(active, shuffleThrough)));
  const inTwoCopies = await attempt('shuffle in two copies', () => {
    if (active.length === 0) throw new Error('no worker is active');
    return active.length === 1
      ? { warning: 'only one worker is active, so data has one copy' }
      : tinyShuffle(loaded, 2, {});
  });
  return [...findings, inTwoCopies];
}

function nameOf({ host, pushPort }: WorkerStatus): string {
  return formatAddress({ host, port: pushPort });
}

async function checkWorker(worker: WorkerStatus, settings: Settings): Promise<Finding[]> {
  const { host, httpPort, state, stores, vitals } = worker;
  const name = `worker ${nameOf(worker)}`;
  const addresses = await attempt(name, async () => {
    if (state === 'lost' || state === 'unreachable') throw new Error(`it is ${state} for the master`);
    const ports = [worker, ...stores].flatMap(({ pushPort, fetchPort }) => [pushPort, fetchPort]);
    for (const port of new Set(ports.filter(Boolean))) await reach({ host, port });
    if (httpPort > 0) {
      await probeReadiness(
        { host, port: httpPort },
        { tls: Tls.of(settings), token: tokenOf(settings) },
      ).catch((cause: unknown) => {
        throw new Error(`its HTTP port, ${httpPort}, does not answer: ${messageOf(cause)}`, { cause });
      });
    }
    if (state !== 'active') return { warning: `it is ${state}, so no shuffle is tried` };
    if (vitals && vitals.version !== VERSION)
      return { warning: `it runs ${vitals.version}, and this is ${VERSION}` };
    return 'its ports answer';
  });
  if (!vitals) return [addresses];
  const directories = await attempt(`directories of ${name}`, () => {
    const unwell = stores.filter(({ health }) => health !== 'healthy');
    if (unwell.length === 0) return `${stores.length} healthy`;
    throw new Error(unwell.map(({ path, health, problem }) => `${path} is ${health}: ${problem}`).join('; '));
  });
  const descriptors = await attempt(`descriptors of ${name}`, () =>
    judgeDescriptors(vitals.maxDescriptors, settings['limit.connections']),
  );
  return [addresses, directories, descriptors];
}

async function reach(address: Address): Promise<void> {
  const socket = createConnection(address).on('error', ignore);
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_MS) });
  } catch (cause) {
    const reason = cause instanceof Error && cause.name === 'AbortError' ? 'it is silent' : messageOf(cause);
    throw new Error(
      `${formatAddress(address)} cannot be reached from here (${reason}): see rss.advertise.host, and firewalls`,
      { cause },
    );
  } finally {
    socket.destroy();
  }
}

/** Writes a record, has it synced to disk, and reads it back. */
async function tinyShuffle(
  { settings, sources }: LoadedSettings,
  copies: number,
  options: Partial<ShuffleOptions>,
): Promise<string> {
  const security = CLIENT_SECURITY_KEYS.filter((key) => sources[key] !== 'default');
  const config = {
    ...Object.fromEntries(security.map((key) => [key, textOf(settings, key)])),
    'push.data.replicate': copies === 2,
    'push.data.minCopies': copies,
    // They end before the whole does, and so say what went wrong.
    'limit.inflight.timeout': '5s',
    'fetch.chunk.timeout': '5s',
  };
  const signal = AbortSignal.timeout(SHUFFLE_MS);
  await using app = await connect({
    master: textOf(settings, 'master.address'),
    name: 'shoal-doctor',
    config,
    signal,
  });
  try {
    const started = performance.now();
    await roundTrip(app, { ...options, maps: 1, partitions: 1, signal });
    return `written, synced and read in ${Math.round(performance.now() - started)} ms`;
  } catch (cause) {
    throw signal.aborted ? new Error(`it did not finish in ${SHUFFLE_MS / 1000} s`, { cause }) : cause;
  } finally {
    // Otherwise it expires.
    await app.delete({ signal: AbortSignal.timeout(CONNECT_MS) }).catch(ignore);
  }
}

async function roundTrip(app: Application, options: ShuffleOptions): Promise<void> {
  const { signal } = options;
  const shuffle = await app.createShuffle(options);
  const record = randomBytes(1024);
  const writer = shuffle.writer(0);
  writer.write(0, record);
  await writer.commit({ signal });
  await shuffle.sync({ signal });
  const read: Uint8Array[] = [];
  for await (const batch of shuffle.read(0, { signal })) read.push(...batch);
  if (read.length !== 1 || !record.equals(read[0]!)) throw new Error('what was read is not what was written');
}
