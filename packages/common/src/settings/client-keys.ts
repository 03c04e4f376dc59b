import { setting } from './declaration.ts';
import { duration, flag, integer, oneOf, size } from './value-types.ts';

export const CLIENT_KEYS = {
  'push.data.buffer.size': setting(size({ min: 1024, max: 4 * 2 ** 20 }), '64k', 'Batch size per partition.'),
  'push.data.queue.capacity': setting(
    integer(1),
    '512',
    'Full batches that a writer may queue before `write` returns false. Its unacknowledged batches take at most the smaller of capacity × buffer size and a quarter of `rss.push.memory` (a sixteenth in sort mode).',
  ),
  'push.data.maxReqsInFlight': setting(integer(1, 4096), '32', 'Unacknowledged push requests per writer.'),
  'push.data.replicate': setting(
    flag,
    'true',
    'Store two copies. With one usable worker there is one copy, a warning and a metric.',
  ),
  'push.data.minCopies': setting(integer(1, 2), '1', 'Fail a push sooner than store fewer copies.'),
  'push.memory': setting(
    size(),
    '128m',
    "A writer's buffer budget: at least 8 × `rss.push.data.buffer.size`.",
  ),
  'merge.push.data.threshold': setting(
    size({ max: 8 * 2 ** 20 }),
    '1m',
    'Most bytes of small batches merged into one request.',
  ),
  'shuffle.writer.mode': setting(
    oneOf('auto', 'hash', 'sort'),
    'auto',
    '`hash` keeps a buffer per partition, and `sort` one buffer ordered by partition. `auto` is hash while that fits `rss.push.memory`.',
  ),
  'shuffle.reportKeys': setting(
    flag,
    'false',
    "Writers that know their keys report the heaviest, which the shuffle's owner can then list. Keys are users' data.",
  ),
  'compression.codec': setting(
    oneOf('lz4', 'zstd', 'none'),
    'lz4',
    'Fixed when a shuffle is created. `zstd` stores less for more CPU, and gives way to `lz4`, with a warning, while a master may be too old for it.',
  ),
  'compression.zstd.level': setting(
    integer(-131_072, 22),
    '1',
    "A writer's level in a `zstd` shuffle. Higher is smaller and slower, and 0 stands for 3.",
  ),
  'limit.inflight.timeout': setting(duration(), '240s', 'Longest wait for room in flight.'),
  'limit.inflight.sleep.delta': setting(
    duration(),
    '50ms',
    'First back-off after a busy reply. Other waits are woken, not polled.',
  ),
  'fetch.chunk.timeout': setting(duration(), '120s', 'Deadline per chunk.'),
  'fetch.chunk.maxReqsInFlight': setting(
    integer(1, 64),
    '3',
    'How far a read asks ahead, in pairs of chunks, since workers cut chunks small.',
  ),
  'stage.end.timeout': setting(
    duration({ min: 0 }),
    '120s',
    'How long a read waits with no further map committing.',
  ),
  'register.shuffle.max.retry': setting(
    integer(0),
    '3',
    'Retries of a placement that a reachable master could not make.',
  ),
  'driver.revive.waitMs': setting(duration(), '1s', 'Longest back-off between revives of one range.'),
  'pushdata.retry.thread.num': setting(integer(1), '8', 'Ranges being revived and resent at once.'),
  'get.blacklist.delay': setting(
    duration({ min: 0 }),
    '30s',
    'How long a client prefers other workers to one that failed it. It ends when that worker restarts, and never lowers the number of copies.',
  ),
  'rpc.timeout': setting(duration(), '60s', 'How long a client keeps trying a call to the master.'),
  'rpc.max.parallelism': setting(integer(1), '1024', 'Most concurrent calls in a fan-out.'),
  'rpc.io.numConnectionsPerPeer': setting(integer(1, 1024), '1', 'Data connections per worker.'),
  'remove.shuffle.delay': setting(
    duration({ min: 0 }),
    '0s',
    "For engine plugins: how long a shuffle is kept after the engine releases it, unless the job is short of space. The SDK's `delete()` acts at once, and it logs that the key has no effect.",
  ),
  'data.io.threads': setting(
    integer(1, 1024),
    '8',
    'For engine plugins: I/O threads of the client. The SDK logs that the key has no effect.',
  ),
};

/** Those that the Java client does not have. */
export const SDK_KEYS = {
  'compression.background': setting(
    flag,
    'true',
    "The SDK compresses large LZ4 batches on Node's thread pool, if there is a second core.",
  ),
};
