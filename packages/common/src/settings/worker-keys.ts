import { derived, setting } from './declaration.ts';
import { directories } from './directories.ts';
import { duration, flag, integer, listOf, name, path, port, size, slotCount } from './value-types.ts';

const age = duration({ min: 0, max: Number.MAX_SAFE_INTEGER });

export const WORKER_KEYS = {
  'worker.base.dirs': derived(
    directories,
    'those of prefix1..prefixN that exist, else `data/worker`',
    'Storage directories, one per disk. Shoal touches only its own subfolder of each. Each may have [options](disks.md), as in `/mnt/a:disktype=ssd:capacity=100g`.',
  ),
  'worker.base.dir.prefix': setting(
    {
      ...path,
      parse: (text: string) => (text.endsWith('/') ? path.parse(text)?.concat('/') : path.parse(text)),
    },
    '/mnt/disk',
    'The prefix that is tried without `rss.worker.base.dirs`.',
  ),
  'worker.base.dir.number': setting(integer(0, 1024), '16', 'The highest number tried after the prefix.'),
  'worker.state.dir': derived(
    path,
    '`data/worker-state`',
    'Where a worker notes which disks it had, to know a mount point whose disk is absent. Keep it off those disks.',
  ),
  'worker.flush.buffer.size': setting(
    size({ min: 4096, max: 2 ** 30 }),
    '256k',
    'The pool is directories × queue capacity × buffer size, and is allocated at start.',
  ),
  'worker.flush.queue.capacity': setting(
    integer(1),
    '512',
    'Buffers per directory. Together they must hold at least 256k.',
  ),
  'worker.index.memory': derived(
    size({ min: 1 }),
    'a quarter of the memory',
    "Memory outside the heap in which a worker keeps track of maps and blocks, divided evenly among its threads. Past it, the thread's directories count as full.",
  ),
  'worker.flush.maxAge': setting(duration(), '30s', 'Longest that data stays only in memory.'),
  'flush.timeout': setting(duration(), '240s', 'Deadline of a flush or a `sync()`.'),
  'worker.fetch.chunk.size': setting(
    size({ min: 4096 }),
    '2m',
    'Most bytes in a fetched chunk, unless one batch is larger. The memory for reads allows no more than the default.',
  ),
  'worker.numSlots': setting(
    slotCount,
    '-1',
    'A slot is one copy of one partition still being written. -1 gives healthy directories × queue capacity, as a placement weight that may be exceeded. A positive number is a hard cap.',
  ),
  'worker.tags': derived(
    listOf(name, 'tags, with commas between them', 'ssd,team-a'),
    'none',
    'A shuffle with `tags` uses only workers that have all of them. Other shuffles use any worker.',
  ),
  'worker.location.maxSize': setting(
    size({ min: 1 }),
    '8g',
    'A copy that passes this size is sealed, and its range continues at a new location.',
  ),
  'worker.repair.rate': setting(
    size({ min: 1 }),
    '128m',
    'Most bytes a second that a worker pulls when it restores or moves copies, divided evenly among its threads.',
  ),
  'worker.drain.timeout': setting(
    duration({ min: 0 }),
    '90s',
    'How long a worker that is told to stop may take to hand its data over. With 0 it hands nothing over.',
  ),
  'worker.threads': derived(
    integer(1, 256),
    'directories, or cores if fewer',
    'Each serves its own directories on its own ports. The default is lowered until fixed ports do not collide.',
  ),
  'pushserver.port': setting(
    port,
    '0',
    "The port for pushes, plus each thread's number from 0. 0 picks free ones.",
  ),
  'fetchserver.port': setting(
    port,
    '0',
    "The port for fetches, plus each thread's number from 0. 0 picks free ones.",
  ),
  'push.io.threads': derived(
    integer(1),
    'directories × 2',
    'Concurrent disk writes, divided evenly among the directories.',
  ),
  'fetch.io.threads': derived(
    integer(1),
    'directories × 2',
    'Concurrent disk reads, divided evenly among the directories.',
  ),
  'worker.replicate.numThreads': setting(integer(1), '64', 'Forwarded pushes in flight per peer.'),
  'worker.asyncCommitFiles.numThreads': setting(
    integer(1),
    '32',
    'Concurrent fsyncs, divided evenly among the directories.',
  ),
  'register.worker.timeout': setting(
    duration(),
    '180s',
    'How long a starting worker tries to reach the master. A running one tries for ever.',
  ),
  'worker.closeIdleConnections': setting(
    flag,
    'true',
    'Close data connections that have been idle for 240s.',
  ),
};

export const DISK_KEYS = {
  'device.monitor.enabled': setting(
    flag,
    'true',
    'Check each directory: free space, a write-read-delete probe, and hang detection.',
  ),
  'disk.check.interval': setting(duration(), '15s', 'Time between checks.'),
  'worker.status.check.timeout': setting(
    duration(),
    '10s',
    'Deadline of one check, and of one read from a segment.',
  ),
  'sys.block.dir': setting(
    path,
    '/sys/block',
    'Holds `DEV/stat` and `DEV/inflight`. A hang is I/O in flight with none completing.',
  ),
  'slow.flush.interval': setting(
    duration(),
    '10s',
    'A longer write keeps new locations off that directory until it checks healthy.',
  ),
  'disk.space.safe.watermark.size': derived(
    size({ bareFactor: 2 ** 30 }),
    '10% of the file system up to 1 GiB, or 1% if that is more',
    'Free space below which a file system takes no new data. A bare number is GB.',
  ),
  'worker.scrub.interval': setting(
    duration(),
    '10min',
    'Least time between two readings of a copy by the background scrub.',
  ),
  'worker.scrub.rate': setting(
    size(),
    '8m',
    'Most bytes a second that the background scrub reads from each directory. 0 turns it off.',
  ),
  'create.file.writer.retry.count': setting(
    integer(1),
    '3',
    'Tries to create a segment before its directory counts as failed.',
  ),
  'worker.unavailable.dirs.remove': setting(
    flag,
    'true',
    'Take a failed directory out of service until it recovers. With `false` the worker stops.',
  ),
  'expire.nonEmptyDir.duration': setting(
    age,
    '3d',
    "Age at which leftover data that no master claims is removed, unless a full disk needs its space sooner. Never a live application's.",
  ),
  'expire.emptyDir.duration': setting(
    age,
    '2h',
    'Age at which an empty folder that no master claims is removed.',
  ),
  'expire.nonEmptyDir.cleanUp.threshold': setting(
    integer(0),
    '10',
    'Most leftovers with data removed per sweep.',
  ),
};
