import { once } from 'node:events';
import http2 from 'node:http2';
import net from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import type { Address } from '#common/address';
import { toStatus } from '#common/control/grpc-errors';
import { ShoalError } from '#common/errors';
import { systemClock, type Timer } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import { ignore } from '#common/runtime/waiting';
import type { Tls } from '#common/security/tls';

const TLS_HANDSHAKE_BYTE = 0x16;
/** A peer gets this long to speak, or to read why it is refused. */
const PATIENCE_MS = 10_000;
/** Connections past the limit that are told why. Any more are dropped. */
const REFUSALS = 64;

export interface PortOptions {
  readonly address: Address;
  readonly tls: Tls | undefined;
  readonly maxConnections: number;
}

/** The master's own listener, which gRPC's would not let limit connections, reload TLS files or explain itself. */
export async function openPort(
  { address, tls: security, maxConnections }: PortOptions,
  serve: (socket: Duplex) => void,
): Promise<{ port: number; close: () => void }> {
  const sockets = new Set<net.Socket>();
  const full = refuser(
    new ShoalError(
      'UNAVAILABLE',
      `the master has ${maxConnections} connections open (rss.limit.connections)`,
    ),
  );
  const plain = refuser(
    new ShoalError('INVALID_CONFIG', 'the master uses TLS: set rss.tls.enabled true, and rss.tls.ca.file'),
  );
  const admit = (socket: net.Socket): void => {
    (sockets.size > maxConnections ? full : serve)(socket);
  };
  const untrusted = refuser(
    new ShoalError(
      'UNAUTHENTICATED',
      "the master needs a client's certificate that its authority has signed and that has not expired: " +
        'check rss.tls.cert.file',
    ),
  );
  const options = security?.serverOptions();
  // Node would hang up on such a client without a word, which looks like a master that is away.
  const secure = security?.keepCurrent(
    tls.createServer({ ...options, rejectUnauthorized: false, ALPNProtocols: ['h2'] }, (socket) =>
      (options?.requestCert && !hasTrustedCertificate(socket) ? untrusted : admit)(socket),
    ),
  );

  const server = net.createServer({ noDelay: true }, (socket) => {
    sockets.add(socket.on('error', ignore).on('close', () => sockets.delete(socket)));
    if (!secure) {
      admit(socket);
      return;
    }
    const timer = destroyLater(socket);
    socket.once('readable', () => {
      timer.cancel();
      const start = socket.read() as Buffer | null;
      if (start) socket.unshift(start);
      if (start?.[0] === TLS_HANDSHAKE_BYTE) secure.emit('connection', socket);
      else if (start) plain(socket);
      else socket.destroy();
    });
  });
  server.maxConnections = maxConnections + REFUSALS;
  await once(server.listen({ ...address, backlog: 4096 }), 'listening');
  server.on('error', ignore);
  return {
    port: (server.address() as net.AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Node calls any resumed TLS 1.3 session without a certificate authorized. */
function hasTrustedCertificate(socket: tls.TLSSocket): boolean {
  return socket.authorized && socket.getPeerX509Certificate() !== undefined;
}

function destroyLater(socket: Duplex): Timer {
  return runningClock(systemClock).after(PATIENCE_MS, () => socket.destroy(), { background: true });
}

/** Answers a connection's calls with one error, and closes it. */
function refuser(error: ShoalError): (socket: Duplex) => void {
  const { code, details, metadata } = toStatus(error);
  const headers = {
    'content-type': 'application/grpc',
    'grpc-status': code,
    'grpc-message': encodeURI(details),
    ...metadata.toHttp2Headers(),
  };
  const server = http2.createServer().on('stream', (stream) => {
    const { session } = stream;
    stream.on('error', ignore).respond(headers, { endStream: true });
    stream.resume().on('close', () => session?.close());
  });
  return (socket) => {
    destroyLater(socket);
    server.emit('connection', socket);
  };
}
