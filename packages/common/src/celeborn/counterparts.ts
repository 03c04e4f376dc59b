import { formatSize } from '../settings/value-types.ts';
import { bucketAddress, endpoint, withoutS3 } from './object-store.ts';
import { byteCount, bytes, choice, directories, flag, fraction, isOff, isOn, time, whole } from './values.ts';
import { type Dropped, type Neighbours, notNeeded, unsupported } from './verdict.ts';

type Translate = (text: string, neighbour: Neighbours) => string | Dropped;

/** The keys of Celeborn, Shoal's key for them, how a value is translated, and what differs. */
type Counterpart = readonly [keys: string, key: string, translate: Translate, note?: string];

const LARGEST_CHUNK_BYTES = 2 * 2 ** 20;
const NEXT_PORTS = 'each further thread of a worker takes the next port, so leave one free for each disk';
const SNAPSHOTS = 'master.ha.ratis.raft.server.snapshot.auto.trigger';

/** A value that only turns something on. */
function whenOn(value: string, whyNot = 'it is off, as in Shoal by default'): Translate {
  return (text) => (flag(text) === 'true' ? value : notNeeded(whyNot));
}

function unless(applies: (neighbour: Neighbours) => unknown, why: string, translate: Translate): Translate {
  return (text, neighbour) => (applies(neighbour) ? notNeeded(why) : translate(text, neighbour));
}

function inGroup(translate: Translate): Translate {
  return unless(
    (key) => !isOn(key('master.ha.enabled')),
    'celeborn.master.ha.enabled is not true',
    translate,
  );
}

function withoutDirectories(translate: Translate): Translate {
  return unless((key) => key('worker.storage.dirs'), 'celeborn.worker.storage.dirs is set', translate);
}

function withS3(translate: Translate): Translate {
  return (text, neighbour) => withoutS3(neighbour) ?? translate(text, neighbour);
}

function threads(text: string): string | Dropped {
  return whole(text) === '0' ? notNeeded('0 asks for the default') : whole(text);
}

function chunkSize(text: string): string | Dropped {
  return byteCount(text) > LARGEST_CHUNK_BYTES
    ? notNeeded(`workers cut chunks of at most ${formatSize(LARGEST_CHUNK_BYTES)}`)
    : bytes(text);
}

function userQuota(text: string, neighbour: Neighbours): string | Dropped {
  if (isOff(neighbour('quota.enabled')) || isOff(neighbour('quota.user.enabled')))
    return notNeeded('quotas are off');
  if (byteCount(text) >= Number.MAX_SAFE_INTEGER) return 'unlimited';
  return isOn(neighbour('auth.enabled'))
    ? bytes(text)
    : unsupported('only a token tells users apart: add a secret, and then set rss.quota.user.bytes');
}

function fallbackPolicy(text: string, neighbour: Neighbours): string {
  const policy = choice('auto', 'always', 'never')(text);
  return policy === 'auto' && isOn(neighbour('client.spark.shuffle.forceFallback.enabled'))
    ? 'always'
    : policy;
}

/** The keys that mean what one of Shoal's does. Those that name the masters are put together by `shoal migrate`. */
export const COUNTERPARTS: readonly Counterpart[] = [
  ['master.{endpoints,host}', 'master.address', String],
  ['master.port', 'master.address', whole],
  ['master.http.port', 'master.prometheus.metric.port', whole],
  ['master.heartbeat.worker.timeout', 'worker.timeout', time],
  ['master.heartbeat.application.timeout', 'application.timeout', time],
  ['master.ha.enabled', 'ha.enable', flag],
  ['master.ha.node.id', 'ha.node.id', inGroup(String)],
  ['master.ha.node.#.{,ratis.}host', 'ha.address.ID.NODE', inGroup(String)],
  ['master.ha.node.#.ratis.port', 'ha.address.ID.NODE', inGroup(whole)],
  ['master.ha.node.#.port', 'master.address', inGroup(whole)],
  [
    'master.ha.ratis.raft.server.storage.dir',
    'ha.storage.dir',
    inGroup((text) => text.replace(/\/*$/, '/shoal')),
    "a folder of its own, to keep when Celeborn's files are deleted",
  ],
  [`${SNAPSHOTS}.enabled`, 'ha.ratis.snapshot.autoTrigger.enable', inGroup(flag)],
  [`${SNAPSHOTS}.threshold`, 'ha.ratis.snapshot.auto.trigger.threshold', inGroup(whole)],

  ['cluster.name', 'cluster.name', String],
  ['network.bind.wildcardAddress', 'bind.host', whenOn('0.0.0.0')],
  ['auth.enabled', 'auth.enabled', flag],
  ['ssl.{,rpc.,rpc_service.,data.,push.,fetch.,replicate.}enabled', 'tls.enabled', whenOn('true')],
  ['{master,worker}.http.ssl.enabled', 'tls.enabled', whenOn('true'), 'for every connection, not HTTP alone'],
  ['quota.user.diskBytesWritten', 'quota.user.bytes', userQuota],
  ['metrics.enabled', 'metrics.system.enable', flag],
  ['metrics.sample.rate', 'metrics.system.sample.rate', fraction],

  ['worker.storage.dirs', 'worker.base.dirs', directories],
  ['worker.storage.baseDir.prefix', 'worker.base.dir.prefix', withoutDirectories(String)],
  ['worker.storage.baseDir.number', 'worker.base.dir.number', withoutDirectories(whole)],
  ['worker.storage.disk.reserve.size', 'disk.space.safe.watermark.size', bytes],
  ['worker.storage.expireDirs.timeout', 'expire.nonEmptyDir.duration', time],
  ['worker.flusher.buffer.size', 'worker.flush.buffer.size', bytes],
  ['worker.http.port', 'worker.prometheus.metric.port', whole],
  ['worker.push.port', 'pushserver.port', whole, NEXT_PORTS],
  ['worker.fetch.port', 'fetchserver.port', whole, NEXT_PORTS],
  ['worker.register.timeout', 'register.worker.timeout', time],
  ['worker.closeIdleConnections', 'worker.closeIdleConnections', flag],
  ['worker.monitor.disk.enabled', 'device.monitor.enabled', flag],
  ['worker.monitor.disk.check.interval', 'disk.check.interval', time],
  ['worker.monitor.disk.check.timeout', 'worker.status.check.timeout', time],
  ['worker.monitor.disk.sys.block.dir', 'sys.block.dir', String],
  ['worker.writer.create.maxAttempts', 'create.file.writer.retry.count', whole],
  [
    'worker.graceful.shutdown.timeout',
    'worker.drain.timeout',
    unless(
      (key) => !isOn(key('worker.graceful.shutdown.enabled')),
      'celeborn.worker.graceful.shutdown.enabled is not true',
      time,
    ),
    'a worker uses it to hand its data over, so whatever stops one must wait as long',
  ],
  ['shuffle.chunk.size', 'worker.fetch.chunk.size', chunkSize],
  ['client.shuffle.partitionSplit.threshold', 'worker.location.maxSize', bytes],

  ['storage.s3.dir', 'storage.remote', withS3(bucketAddress), 'only daemons need credentials for it'],
  ['hadoop.fs.s3a.endpoint', 'storage.remote.endpoint', withS3(endpoint)],
  ['hadoop.fs.s3a.path.style.access', 'storage.remote.pathStyle', withS3(flag)],

  ['client.push.buffer.max.size', 'push.data.buffer.size', bytes],
  ['client.push.queue.capacity', 'push.data.queue.capacity', whole],
  ['client.push.maxReqsInFlight.total', 'push.data.maxReqsInFlight', whole],
  ['client.push.replicate.enabled', 'push.data.replicate', flag],
  ['client.push.retry.threads', 'pushdata.retry.thread.num', whole],
  ['client.push.limit.inFlight.timeout', 'limit.inflight.timeout', time],
  ['client.fetch.maxReqsInFlight', 'fetch.chunk.maxReqsInFlight', whole],
  ['client.fetch.timeout', 'fetch.chunk.timeout', time],
  ['client.registerShuffle.maxRetries', 'register.shuffle.max.retry', whole],
  ['client.excludedWorker.expireTimeout', 'get.blacklist.delay', time],
  ['client.shuffle.compression.codec', 'compression.codec', choice('lz4', 'zstd', 'none')],
  ['client.shuffle.compression.zstd.level', 'compression.zstd.level', whole],
  [
    'client.spark.push.dynamicWriteMode.enabled',
    'shuffle.writer.mode',
    whenOn('auto', 'rss.shuffle.writer.mode alone chooses the writer'),
  ],
  [
    'client.spark.shuffle.writer',
    'shuffle.writer.mode',
    unless(
      (key) => isOn(key('client.spark.push.dynamicWriteMode.enabled')),
      'dynamicWriteMode overrides it',
      choice('hash', 'sort'),
    ),
    'without it, each shuffle gets the writer that fits in memory',
  ],
  ['client.spark.shuffle.fallback.policy', 'fallback.policy', fallbackPolicy],
  [
    'client.spark.shuffle.forceFallback.enabled',
    'fallback.policy',
    unless(
      (key) => key('client.spark.shuffle.fallback.policy')?.toLowerCase() === 'never',
      'the policy NEVER overrides it',
      whenOn('always'),
    ),
  ],
  ['rpc.askTimeout', 'rpc.timeout', time],
  ['data.io.numConnectionsPerPeer', 'rpc.io.numConnectionsPerPeer', whole],
  ['data.io.clientThreads', 'data.io.threads', threads],
];
