// One of a worker's further I/O threads.
import { setMaxListeners } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { ProcessReading } from '#common/daemon';
import { toFailure } from '#common/errors';
import { openObjectStore } from '#common/remote/open';
import { every, systemClock } from '#common/runtime/clock';
import { systemRandom } from '#common/runtime/random';
import { connectRpc } from '#common/runtime/rpc';
import { TcpNetwork } from '#common/runtime/tcp-network';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import { LiveSettings } from '#common/settings/live';
import { systemDisk } from '../disk/system-disk.ts';
import { Directory } from '../storage/index.ts';
import { createIoThread } from './create-io-thread.ts';
import {
  BEAT_MS,
  type IoThread,
  type ThreadCalls,
  type ThreadData,
  type ThreadEvents,
  type ThreadReports,
} from './io-thread.ts';

const data = workerData as ThreadData;
let thread: IoThread | undefined;
let stream = new AbortController();

function beat(urgent: boolean): void {
  if (thread) void main.beat(thread.heartbeat(), urgent);
}

const events: Omit<ThreadEvents, 'fellBehind'> = {
  healthChanged: () => beat(true),
  used: (usage) => usage.length > 0 && void main.used(usage),
  failed: (error) => void main.failed(toFailure(error)),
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
    { write: (line) => void main.log(JSON.parse(line) as never) },
  );
  const live = new LiveSettings(settings, log);
  const disk = systemDisk(settings['sys.block.dir']);
  const directories = data.directories.map((plan) => new Directory(disk, plan));
  thread = await createIoThread(data, directories, events, {
    disk,
    readProcess,
    remote: await openObjectStore(settings),
    clock: systemClock,
    random: systemRandom,
    network: new TcpNetwork(mode, Tls.of(settings)),
    keyring: Keyring.of(settings),
    live,
    registry: new Registry(),
  });
  beat(false);
  every(systemClock, BEAT_MS, () => beat(false));
}

const calls: ThreadCalls = {
  start,
  begin() {
    // The end of the last stream is not sent to a thread that is stuck.
    stream.abort();
    setMaxListeners(0, (stream = new AbortController()).signal);
    thread!.begin();
  },
  end: () => stream.abort(),
  // Without the heartbeat, the master would hear again of the damage that a pull has just mended.
  run: (command) => thread!.run(command, stream.signal).finally(() => command.pull && beat(false)),
  reportUsage: (all) => events.used(thread!.usage(all)),
  metrics: () => thread!.metrics(),
  depart: () => thread!.depart(),
  close: () => thread!.close(),
};

const main = connectRpc<ThreadReports>(calls, {
  post: (message) => parentPort!.postMessage(message),
  on: (listener) => parentPort!.on('message', listener),
  eventNames: ['beat', 'used', 'failed', 'log'],
});
