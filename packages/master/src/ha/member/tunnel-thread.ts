// Carries one member's Raft traffic: from its peers' masters to it, and from it to them.
import { once } from 'node:events';
import { rm } from 'node:fs/promises';
import net from 'node:net';
import { join } from 'node:path';
import tls from 'node:tls';
import { parentPort, workerData } from 'node:worker_threads';
import { LRUCache } from 'lru-cache';
import { formatAddress } from '#common/address';
import { hasCode, messageOf, ShoalError, toFailure } from '#common/errors';
import { ignore } from '#common/runtime/waiting';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import { addressKeyOf } from '#common/settings/ha-group';
import type { HaNode } from '#common/settings/ha-keys';
import { peerSocket } from './peers.ts';
import { shakeHands } from './tunnel-handshake.ts';
import type { TunnelEvent, TunnelPlan } from './tunnels.ts';

/** etcd keeps a handful of connections to each peer. */
const MAX_CONNECTIONS = 1024;
const HANDSHAKE_MS = 5000;
const SOCKET_OPTIONS = { noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 };

const { settings, plan, folder } = workerData as TunnelPlan;
const keyring = Keyring.of(settings);
const security = Tls.of(settings);
const warned = new LRUCache<string, true>({ max: 64, ttl: 60_000 });

function tell(message: TunnelEvent): void {
  parentPort!.postMessage(message);
}

/** A peer that is down is not reported: the roster shows it. */
function complain(about: string, error: unknown): void {
  const message = `Raft ${about}: ${messageOf(error)}`;
  const down = hasCode(error, 'ECONNREFUSED', 'ECONNRESET', 'EPIPE', 'ENOENT', 'CLOSED', 'TIMEOUT');
  if (!down && !warned.has(message)) tell({ event: 'warning', message });
  if (!warned.has(message)) warned.set(message, true);
}

/** Joins a connection between masters to one with etcd, once each master has proved itself. */
async function carry(
  remote: net.Socket,
  side: 'caller' | 'server',
  target: HaNode,
  local: () => net.Socket,
): Promise<void> {
  const timer = setTimeout(
    () => remote.destroy(new ShoalError('TIMEOUT', 'no handshake came')),
    HANDSHAKE_MS,
  );
  try {
    const key = await shakeHands(remote.on('error', ignore), { side, keyring, target: target.id });
    const own = local().on('error', ignore);
    // etcd connects again at once, and the secret is proved anew.
    const check = setInterval(() => key !== undefined && !keyring!.has(key) && remote.destroy(), 1000);
    remote.pipe(own).pipe(remote);
    const closed = (other: net.Socket) => (): void => {
      clearInterval(check);
      other.end().resume();
      setTimeout(() => other.destroy(), HANDSHAKE_MS);
    };
    for (const [one, other] of [
      [remote, own],
      [own, remote],
    ] as const) {
      if (one.destroyed) closed(other)();
      else one.on('close', closed(other));
    }
  } catch (error) {
    remote.destroy();
    throw error;
  } finally {
    clearTimeout(timer);
  }
}

async function listenForPeers(): Promise<void> {
  const { group, node, bindHost } = plan;
  const accept = (remote: net.Socket): void => {
    const from = `from ${remote.remoteAddress}`;
    carry(remote, 'server', node, () => net.connect(join(folder, peerSocket(node)))).catch(
      complain.bind(null, from),
    );
  };
  const server = security
    ? security.keepCurrent(tls.createServer({ ...SOCKET_OPTIONS, ...security.serverOptions() }, accept))
    : net.createServer(SOCKET_OPTIONS, accept);
  server.maxConnections = MAX_CONNECTIONS;
  const address = { host: bindHost, port: node.address.port };
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    const reason = hasCode(error, 'EADDRINUSE') ? 'the port is in use' : messageOf(error);
    const where = `${formatAddress(address)} (${addressKeyOf(group, node)})`;
    throw new ShoalError('INVALID_CONFIG', `cannot listen for Raft on ${where}: ${reason}`);
  });
  server.on('error', ignore);
}

async function standInFor(peer: HaNode): Promise<void> {
  const options = { ...SOCKET_OPTIONS, ...peer.address };
  const server = net.createServer((own) => {
    own.on('error', ignore);
    const remote = security
      ? tls.connect({ ...options, ...security.clientOptions(options.host) })
      : net.connect(options);
    carry(remote.setNoDelay(), 'caller', peer, () => own).catch((error: unknown) => {
      own.destroy();
      complain(`to node ${peer.id}`, error);
    });
  });
  const path = join(folder, peerSocket(peer));
  await rm(path, { force: true });
  await once(server.listen(path), 'listening');
  server.on('error', ignore);
}

try {
  await listenForPeers();
  for (const peer of plan.group.nodes) if (peer.id !== plan.node.id) await standInFor(peer);
  tell({ event: 'ready' });
} catch (error) {
  tell({ event: 'failed', ...toFailure(error) });
}
