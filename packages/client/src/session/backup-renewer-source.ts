/**
 * The program of the backup thread, which takes the `Renewal`s of backup-renewer.ts. It is text, and needs only
 * Node's own modules, so that it survives any bundler and starts without loading gRPC.
 */
export const RENEWER_SOURCE = String.raw`
const { workerData: { port } } = require('node:worker_threads');

/** The next master is tried after this long. The slow one may still answer. */
const NEXT_MASTER_MS = 2000;
const GIVE_UP_MS = 30_000;
const RETRY_MS = 500;
const MESSAGE_PREFIX_BYTES = 5;

const leases = new Map();
const connections = new Map();

port.on('message', ({ id, renewal }) => {
  clearTimeout(leases.get(id)?.timer);
  leases.delete(id);
  if (!renewal) return;
  const lease = { ...renewal, id, master: renewal.masters[0] };
  leases.set(id, lease);
  // The lease's own thread is given a quarter of a period to be late.
  lease.timer = setTimeout(renew, lease.renewEveryMs * 1.25, lease);
});

async function renew(lease) {
  const { master, masters, renewEveryMs } = lease;
  const { status, leader, reply } = await call(lease).catch(() => ({}));
  // The lease's own thread meets any failure again when it runs, and reports it.
  if (leases.get(lease.id) !== lease || status === 'NOT_FOUND') return;
  let delayMs = renewEveryMs;
  if (!reply) {
    lease.master = leader ?? masters[(masters.indexOf(master) + 1) % masters.length];
    delayMs = Math.min(renewEveryMs, RETRY_MS) / masters.length;
  } else if (!lease.reply?.equals(reply)) {
    // Nobody reads the port during a stall, so only a new reply is posted.
    port.postMessage({ id: lease.id, reply: new Uint8Array((lease.reply = reply)) });
  }
  lease.timer = setTimeout(renew, delayMs, lease);
}

/** One unary gRPC call. */
function call({ master, tls, path, credential, request }) {
  return new Promise((resolve) => {
    const key = JSON.stringify([master, tls]);
    let connection = connections.get(key);
    if (!connection || connection.closed || connection.destroyed) {
      connection = connect(master, tls);
      connections.set(key, connection);
    }
    const forget = () => connections.get(key) === connection && connections.delete(key);
    const stream = connection.request({
      ':method': 'POST',
      ':path': path,
      'content-type': 'application/grpc',
      te: 'trailers',
      ...(credential && { authorization: 'Bearer ' + credential }),
    });
    // A new connection resolves the name again.
    const timer = setTimeout(() => (forget(), resolve({})), NEXT_MASTER_MS);
    const [headers, chunks] = [{}, []];
    for (const event of ['response', 'trailers']) stream.on(event, (more) => Object.assign(headers, more));
    stream.on('data', (chunk) => chunks.push(chunk)).on('error', forget);
    stream.on('close', () => {
      clearTimeout(timer);
      const reply = headers['grpc-status'] === '0' && Buffer.concat(chunks).subarray(MESSAGE_PREFIX_BYTES);
      resolve({ status: headers['shoal-code'], leader: headers['shoal-leader'], reply });
    });
    const prefix = Buffer.alloc(MESSAGE_PREFIX_BYTES);
    prefix.writeUInt32BE(request.length, 1);
    stream.end(Buffer.concat([prefix, request]));
  });
}

function connect(master, tls) {
  const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(master);
  const name = tls?.serverName ?? host;
  const net = require('node:net');
  const socket = tls
    ? require('node:tls').connect({
        ...tls.pems,
        host,
        port: Number(port),
        ALPNProtocols: ['h2'],
        rejectUnauthorized: true,
        servername: net.isIP(name) ? undefined : name,
        checkServerIdentity: (_, certificate) => require('node:tls').checkServerIdentity(name, certificate),
      })
    : net.connect(Number(port), host);
  const url = (tls ? 'https' : 'http') + '://master';
  const connection = require('node:http2').connect(url, { createConnection: () => socket });
  // A connection is not kept for long, so neither an idle one nor a silent one needs watching.
  setTimeout(() => connection.close(), GIVE_UP_MS - NEXT_MASTER_MS);
  setTimeout(() => (connection.destroy(), socket.destroy()), GIVE_UP_MS);
  return connection.on('error', () => socket.destroy());
}
`;
