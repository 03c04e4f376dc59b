// One of a worker's further I/O threads.
import { setMaxListeners } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { ProcessReading } from '#common/daemon';
import { toFailure } from '#common/errors';
import { every, systemClock } from '#common/runtime/clock';
import { systemRandom } from '#common/runtime/random';
import { TcpNetwork } from '#common/runtime/tcp-network';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import { LiveSettings } from '#common/settings/live';
import { systemDisk } from '../disk/system-disk.ts';
import { Directory } from '../storage/directory.ts';
import { createIoThread } from './create-io-thread.ts';
import type { IoThread, ThreadEvents } from './io-thread.ts';
import { BEAT_MS, type News, type Order, type ThreadData } from './thread-messages.ts';

const data = workerData as ThreadData;
const post = (news: News): void => parentPort!.postMessage(news);
let thread: IoThread | undefined;
let stream = new AbortController();

function beat(urgent: boolean): void {
  if (thread) post({ kind: 'beat', heartbeat: thread.heartbeat(), urgent });
}

const events: Omit<ThreadEvents, 'fellBehind'> = {
  healthChanged: () => beat(true),
  used: (usage) => usage.length > 0 && post({ kind: 'used', usage }),
  failed: (error) => post({ kind: 'failed', failure: toFailure(error) }),
};

/** The main thread reports the rest. */
function readProcess(): ProcessReading {
  const busySeconds = performance.eventLoopUtilization().active / 1000;
  return { version: '', httpPort: 0, memoryBytes: 0, maxDescriptors: 0, cpuSeconds: 0, busySeconds };
}

async function start(): Promise<void> {
  const { settings, mode, logLevel } = data;
  const log = pino(
    {
      level: logLevel,
      base: { thread: data.index },
      timestamp: false,
      formatters: { level: (level) => ({ level }) },
    },
    { write: (line) => post({ kind: 'log', line: JSON.parse(line) as never }) },
  );
  const live = new LiveSettings(settings, log);
  const disk = systemDisk(settings['sys.block.dir'], (text) => live.log('worker.storage.files').warn(text));
  const directories = data.directories.map((plan) => new Directory(disk, plan));
  thread = await createIoThread(data, directories, events, {
    ...{ disk, readProcess, clock: systemClock, random: systemRandom },
    network: new TcpNetwork(mode, Tls.of(settings)),
    keyring: Keyring.of(settings),
    live,
    registry: new Registry(),
  });
  beat(false);
  every(systemClock, BEAT_MS, () => beat(false));
}

async function obey(order: Order): Promise<unknown> {
  switch (order.kind) {
    case 'begin':
      // The end of the last stream is not sent to a thread that is stuck.
      stream.abort();
      setMaxListeners(0, (stream = new AbortController()).signal);
      return thread!.begin();
    case 'end':
      return stream.abort();
    case 'run':
      // Otherwise the master would hear again of the damage that a pull has just mended.
      return thread!.run(order.command, stream.signal).finally(() => order.command.pull && beat(false));
    case 'usage':
      return events.used(thread!.usage(order.all));
    case 'metrics':
      return thread!.metrics();
    case 'close':
      return thread!.close();
  }
}

function answer(id: number, work: Promise<unknown>): void {
  work.then(
    (value) => post({ kind: 'answer', id, value }),
    (error: unknown) => post({ kind: 'answer', id, failure: toFailure(error) }),
  );
}

parentPort!.on('message', ({ id, ...order }: Order & { id: number }) => answer(id, obey(order)));
answer(0, start());
