import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';

const ECHO = `const server = net.createServer({ noDelay: true }, (socket) => socket.pipe(socket).on('close', () => process.exit()));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));`;

/** The baseline for latencies: one byte to another Node process and back, over loopback. */
export async function startEcho(): Promise<{ roundTripMs(): Promise<number> } & Disposable> {
  const child = spawn(process.execPath, ['--eval', ECHO], { stdio: ['ignore', 'pipe', 'inherit'] });
  const [port] = (await once(child.stdout, 'data', { signal: AbortSignal.timeout(30_000) })) as [Buffer];
  const socket = connect({ host: '127.0.0.1', port: Number(String(port)), noDelay: true });
  return {
    async roundTripMs() {
      const started = performance.now();
      socket.write('!');
      await once(socket, 'data');
      return performance.now() - started;
    },
    [Symbol.dispose]: () => void socket.destroy(),
  };
}
