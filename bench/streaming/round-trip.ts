import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { connect } from 'node:net';
import { type Result, spreadOf, summarize } from '../runner/result.ts';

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

/** Gives the median and the 99th percentile of some times, each against the median of bare round trips. */
export function latencies(
  id: string,
  title: string,
  timesMs: readonly number[],
  bareMs: readonly number[],
): Result[] {
  const sorted = timesMs.toSorted((a, b) => a - b);
  const baseline = spreadOf(bareMs)!.median;
  return [50, 99].map((percent) =>
    summarize(
      {
        id: `${id}-${percent}`,
        title: `${title}, ${percent}th percentile`,
        unit: 'ms',
        better: 'lower',
        against: 'a round trip',
      },
      [{ value: sorted[Math.ceil((sorted.length * percent) / 100) - 1]!, baseline }],
    ),
  );
}
