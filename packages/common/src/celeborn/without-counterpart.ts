import { type Dropped, notNeeded, unsupported } from './verdict.ts';

/** The verdict, the keys that get it, and the values that ask for no more than Shoal does anyway. */
type Rule = readonly [verdict: Dropped, keys: string, harmless?: RegExp];

const MODULE = '{rpc,rpc_app,rpc_service,rpc_app_client,rpc_app_lifecyclemanager,data,push,fetch,replicate}';
const HTTP = '{master,worker}.http';
const OFF = /^false$/i;
const ON = /^true$/i;
const NO_LIMIT = /^(9223372036854775807b?|2147483647)$/;

/** What Shoal cannot do. */
const UNSUPPORTED: readonly Rule[] = [
  [
    unsupported(
      'Shoal has no HDFS client: mount HDFS on every daemon, and set rss.storage.remote to file:///PATH',
    ),
    'storage.hdfs.*',
  ],
  [
    unsupported(
      'Shoal reaches OSS by its S3 interface: set rss.storage.remote to s3://BUCKET/PREFIX, and rss.storage.remote.endpoint',
    ),
    'storage.oss.{dir,endpoint,ignore.credentials}',
  ],
  [
    unsupported('no key is copied: give the daemons AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a role'),
    'storage.{s3,oss}.{access,secret}.key hadoop.fs.s3a.{{access,secret}.key,session.token,aws.credentials.provider}',
  ],
  [
    unsupported('the region is a variable: set AWS_REGION in rss-env.sh'),
    '{storage.s3,hadoop.fs.s3a}.endpoint.region',
  ],
  [
    unsupported('Shoal has one remote tier, rss.storage.remote, which is S3 or a mounted folder'),
    'storage.availableTypes',
    /^((HDD|SSD|MEMORY|S3)\s*,?\s*)+$/i,
  ],
  [
    unsupported('the order is fixed: memory, SSD and HDD, and rss.storage.remote when those run short'),
    'worker.storage.storagePolicy.{createFile,evict}Policy',
    /^(MEMORY\s*,?\s*)?(SSD\s*,?\s*)?(HDD\s*,?\s*)?(S3)?$/i,
  ],
  [notNeeded('the scheme of rss.storage.remote.endpoint says it'), 'hadoop.fs.s3a.connection.ssl.enabled'],
  [unsupported("Shoal uses nothing of Hadoop's. For racks, give each worker rss.worker.rack"), 'hadoop.*'],
  [
    unsupported(
      'set up Flink, MapReduce and Tez by hand, as docs/flink.md, docs/mapreduce.md and docs/tez.md say',
    ),
    'client.{flink,mr,tez}.*',
  ],
  [unsupported('Shoal stores by reduce partition'), 'client.shuffle.partition.type', /^reduce$/i],
  [unsupported("the plugin shuffles Spark's rows as they are"), 'columnarShuffle.*', OFF],
  [
    unsupported('the plugin cannot ask for tagged workers'),
    'tags.{tagsExpr,preferClientTagsExpr}',
    /^(false)?$/i,
  ],
  [
    unsupported('no shuffle falls back for its number of partitions'),
    'client.spark.shuffle.fallback.numPartitionsThreshold',
    NO_LIMIT,
  ],
  [unsupported('lost output always makes Spark run its maps again'), 'client.spark.stageRerun.enabled', ON],
  [
    unsupported('Shoal reads PEM files: set rss.tls.cert.file, rss.tls.key.file and rss.tls.ca.file'),
    `ssl.{,#.}{key,trust}Store{,Password} ${HTTP}.ssl.keystore.{algorithm,password,path,type}`,
  ],
  [
    unsupported("Shoal has no setting for TLS's versions or ciphers"),
    `ssl.{,#.}{enabledAlgorithms,protocol} ${HTTP}.ssl.{disallowed.protocols,include.ciphersuites}`,
  ],
  [
    unsupported('HTTP takes the tokens of "shoal token", and no other sign-in'),
    `${HTTP}.auth.{administers,basic.provider,bearer.provider,supportedSchemes} ${HTTP}.spnego.{keytab,principal}`,
    /^(none)?$/i,
  ],
  [
    unsupported('only health and metrics can be open: see rss.http.health.open and rss.http.metrics.open'),
    'http.auth.bypass.api.paths',
    /^$/,
  ],
  [unsupported("HTTP listens on the daemon's own address, rss.bind.host"), `${HTTP}.host`, /^<localhost>$/],
  [unsupported("a client's address is not taken from a proxy's header"), `${HTTP}.proxy.client.ip.header`],
  [
    unsupported('a worker is admitted by the cluster secret, not by its name. See also "shoal exclude"'),
    'master.{allow,deny}WorkerHostPattern',
  ],
  [
    unsupported('masters are found by their addresses alone'),
    'master.endpoints.resolver',
    /\.StaticMasterEndpointResolver$/,
  ],
  [
    unsupported('a user is named by a token from "shoal token", and has no tenant'),
    'identity.{provider,user-specific.{tenant,userName}}',
  ],
  [
    unsupported('quotas count the bytes, shuffles and slots of a user or an application: see "shoal quota"'),
    'quota.{cluster,tenant,user}.{disk,hdfs}{BytesWritten,FileCount}',
    NO_LIMIT,
  ],
  [
    unsupported('the master keeps what "shoal set" and "shoal quota" change, and reads no other store'),
    'dynamicConfig.*',
  ],
  [
    unsupported('the reserve is a size: set rss.disk.space.safe.watermark.size'),
    'worker.storage.disk.reserve.ratio',
  ],
  [
    unsupported('a commit waits for no fsync, and relies on the second copy'),
    'worker.commitFiles.fsync',
    OFF,
  ],
  [
    unsupported('placement does not count connections. rss.limit.connections caps them'),
    'worker.activeConnection.max',
  ],
  [
    unsupported("a shuffle's number of workers cannot be capped"),
    '{master,client}.slot.assign.maxWorkers',
    /^10000$/,
  ],
  [
    unsupported('there are no interruption notices: use "shoal decommission"'),
    'master.slot.assign.interruptionAware{,.threshold}',
    OFF,
  ],
  [
    unsupported('workers share their pool fairly among tenants, and take no rate limits'),
    'worker.congestionControl.{user,worker}ProduceSpeed.{high,low}.watermark',
    NO_LIMIT,
  ],
  [
    unsupported('metrics go to /metrics, /metrics/prometheus and CSV files, with fixed labels'),
    'metrics.{extraLabels,prometheus.path,json.{path,pretty.enabled},loggerSink.{output.enabled,scrape.interval}}',
    /^(false|\/metrics(\/prometheus)?|)$/i,
  ],
  [unsupported('metrics.properties is read only from the folder of the settings'), 'metrics.conf'],
  [
    unsupported('Shoal takes no classes or labels that describe a job or a container'),
    'client.application.info.{provider,user-specific} container.info.provider',
  ],
];

/** What tunes a part that Shoal does not have, or asks for what it does anyway. */
const NOT_NEEDED: readonly Rule[] = [
  [
    notNeeded("it tunes Celeborn's Netty transport"),
    `${MODULE}.io.{backLog,{client,server}Threads,threads,conflictAvoidChooser.enable,connect{,ion}Timeout,lazyFD,
       maxRetries,mode,numConnectionsPerPeer,preferDirectBufs,{receive,send}Buffer,retryWait,saslTimeout}
     ${MODULE}.{{fetch,push}.timeoutCheck.{interval,threads},heartbeat.interval,storage.memoryMapThreshold}
     network.{timeout,connect.timeout,memory.allocator.*} io.maxDefaultNettyThreads
     shuffle.io.maxChunksBeingTransferred client.closeIdleConnections
     worker.{push,fetch,replicate}.io.threads worker.{push,fetch}.heartbeat.enabled
     worker.replicate.{threads,fastFail.duration,randomConnection.enabled}
     ssl.{,#.}{maxEncryptedBlockSize,sslHandshakeTimeoutMs}`,
  ],
  [
    notNeeded("it tunes Celeborn's RPC. Calls to the master are tried for rss.rpc.timeout"),
    `rpc.{RpcEndpointVerifier.separate.enabled,connect.threads,dump.interval,inbox.capacity,lookupTimeout,retryWait,
       slow.{interval,threshold}}
     {,#.}rpc.dispatcher.threads masterClient.{rpc.askTimeout,maxRetries} client.rpc.*
     master.send.applicationMeta.threads`,
  ],
  [
    notNeeded("Shoal's daemons run no JVM"),
    `worker.{jvmProfiler,jvmQuake}.* serializer.deserialization.filter.*
     ${HTTP}.{idleTimeout,maxWorkerThreads,stopTimeout}`,
  ],
  [
    notNeeded(
      'workers and clients share the port of the master, and a worker has only push, fetch and HTTP ports',
    ),
    `internal.port.enabled master.internal.{endpoints,port} master.ha.node.#.internal.port
     worker.{internal,rpc,replicate}.port`,
  ],
  [notNeeded('a daemon never moves to another port'), 'port.maxRetries'],
  [
    notNeeded('a worker gives the address by which it reaches the master, or rss.advertise.host'),
    'network.{bind,advertise}.preferIpAddress',
  ],
  [
    notNeeded('a group of masters runs on etcd, not Ratis'),
    '{,master.ha.}ratis.* master.ha.graceful.shutdown.{enabled,timeout}',
  ],
  [
    notNeeded('TLS files are read again when they change'),
    'ssl.{,#.}trustStoreReload{IntervalMs,ingEnabled}',
  ],
  [
    notNeeded("executors reach the driver by Spark's own RPC, which Spark's settings protect"),
    'ssl.{,#.}autoSslEnabled ssl.rpc_app{,_client,_lifecyclemanager}.enabled client.shuffle.manager.port',
  ],
  [
    notNeeded(
      "it tunes Celeborn's placement, and the master places by each directory's kind, speed, slots and space",
    ),
    `master.estimatedPartitionSize.* master.slot.assign.{extraSlots,minWorkers,policy,loadAware.*}
     master.excludeWorker.* master.workerUnavailableInfo.expireTimeout worker.{,flusher.}diskTime.slidingWindow.*
     client.shuffle.dynamicResource{Enabled,Factor}`,
  ],
  [
    notNeeded('copies go to different racks once each worker has rss.worker.rack'),
    'client.reserveSlots.rackaware.enabled master.{persist.workerNetworkLocation,rackResolver.refresh.interval}',
  ],
  [
    notNeeded('a quota counts, on writes too, as soon as it is set'),
    'quota.{,cluster.,tenant.,user.,interruptShuffle.}enabled',
  ],
  [notNeeded("a worker's tags count as soon as rss.worker.tags is set"), 'tags.enabled'],
  [
    notNeeded("it tunes Celeborn's metrics, and Shoal has its own"),
    `metrics.{capacity,collectPerfCritical.enabled,timer.slidingWindow.size,worker.*}
     master.userResourceConsumption.{metrics.enabled,update.interval}`,
  ],
  [notNeeded('"shoal config" prints the settings, with secrets hidden'), 'logConf.enabled redaction.regex'],
  [
    notNeeded("a worker's memory is a fixed pool, which it shares fairly, and pushes wait while it is full"),
    `worker.{directMemoryRatio*,pinnedMemoryRatioToResume,monitor.{memory,pinnedMemory}.*,congestionControl.*}
     worker.{memoryFileStorage.*,pushdata.mergeBuffer.enabled,push.compositeBuffer.maxComponents}
     worker.applicationRegistry.cache.size`,
  ],
  [
    notNeeded("it tunes Celeborn's reads of map partitions, which Shoal does not have"),
    'worker.{readBuffer*,partition.initial.readBuffers{Min,Max},bufferStream.threadsPerMountpoint}',
  ],
  [
    notNeeded('a range of maps is read through the index, with no sorting of files'),
    `worker.{sortPartition,partitionSorter}.* shuffle.sortPartition.block.compactionFactor
     client.{adaptive.optimizeSkewedPartitionRead,shuffle.rangeReadFilter}.enabled`,
  ],
  [
    notNeeded(
      "it tunes Celeborn's files for each partition. Shoal writes shared segments, with rss.push.io.threads",
    ),
    `worker.flusher.{{,hdd.,ssd.}threads,shutdownTimeout,local.gatherAPI.enabled}
     worker.commitFiles.{check.interval,threads,timeout} worker.writer.{close.timeout,create.parallel.*}
     worker.{,disk.}clean.threads`,
  ],
  [
    notNeeded('a worker asks Linux for the kind of a disk, unless rss.worker.base.dirs gives a :disktype='),
    'worker.storage.baseDir.diskType',
  ],
  [
    notNeeded(
      "it tunes Celeborn's remote files. Shoal's workers move large objects, and serve them to clients",
    ),
    `storage.s3.mpu.* master.dfs.expireDirs.timeout client.fetch.dfsReadChunkSize
     worker.{,flusher.,reuse.,writer.}{hdfs,s3,oss}.*`,
  ],
  [
    notNeeded('a worker keeps to a shoal-worker folder, and opens what it finds there'),
    'worker.storage.{workingDir,checkDirsEmpty.{maxRetries,timeout}}',
  ],
  [
    notNeeded(
      'a worker that stops always secures its data within rss.worker.drain.timeout, and recovers when it starts',
    ),
    'worker.graceful.shutdown.*',
  ],
  [
    notNeeded('"shoal decommission" and a drain move the data away, and do not wait for jobs'),
    'worker.decommission.{checkInterval,forceExitTimeout}',
  ],
  [
    notNeeded('every check runs, and a failed directory returns when it recovers'),
    'worker.monitor.disk.{checklist,notifyError.{expireTimeout,threshold}}',
  ],
  [
    notNeeded('a partition is always split at rss.worker.location.maxSize'),
    'worker.shuffle.partitionSplit.{enabled,max,min} client.shuffle.partitionSplit.mode',
  ],
  [
    notNeeded("it tunes Celeborn's LifecycleManager, whose work the master does"),
    `client.application.{heartbeatInterval,{unregister,uuidSuffix}.enabled} client.commitFiles.ignoreExcludedWorker
     client.{requestCommitFiles,reserveSlots}.{maxRetries,retryWait} client.registerShuffle.retryWait
     client.shuffle.{batchHandle*,expired.checkInterval,register.filterExcludedWorker.enabled,reviseLostShuffles.enabled}
     client.{shuffleDataLostOnUnknownWorker.enabled,checked.useAllocatedWorkers,push.stageEnd.timeout}
     client.spark.{fetch.cleanFailedShuffle{,Interval},shuffle.getReducerFileGroup.broadcast.{enabled,miniSize}}`,
  ],
  [notNeeded('spark.rss.fallback.policy alone decides on a fall-back'), 'client.shuffle.checkWorker.enabled'],
  [
    notNeeded('a client always turns from a worker that failed it, for rss.get.blacklist.delay'),
    `client.{{push,fetch}.excludeWorkerOnFailure,excludePeerWorkerOnFailure}.enabled
     client.fetch.{excludedWorker.expireTimeout,maxRetriesForEachReplica} client.push.{revive.*,timeout}`,
  ],
  [
    notNeeded("it tunes Celeborn's writer. Shoal's keeps within rss.push.memory, and waits for busy workers"),
    `client.push.{buffer.initial.size,limit.{inFlight.sleepInterval,strategy},maxBytesSizeInFlight.*,
       maxReqsInFlight.perWorker,sendBufferPool.*,slowStart.*,sort.randomizePartitionId.enabled,
       takeTask{MaxWaitAttempts,WaitInterval}}
     client.spark.push.{dynamicWriteMode.partitionNum.threshold,sort.memory.*,unsafeRow.fastWrite.enabled}`,
  ],
  [
    notNeeded("it tunes Celeborn's reader. Shoal's reads ahead by rss.fetch.chunk.maxReqsInFlight"),
    `client.{chunk.prefetch.enabled,eagerlyCreateInputStream.threads,inputStream.creation.window,partition.reader.*}
     client.{fetch.{buffer.size,pollChunk.wait},readLocalShuffleFile.{enabled,threads}}
     client.{shuffle.decompression.lz4.xxhash.instance,spark.batch.openStream.parallelClientCreation.enabled}`,
  ],
  [notNeeded('every read is checked for damaged and missing data'), 'client.shuffle.integrityCheck.enabled'],
  [notNeeded("it is for Celeborn's own tests"), 'test.*'],
];

/** The first rule that fits a key counts. */
export const WITHOUT_COUNTERPART: readonly Rule[] = [...UNSUPPORTED, ...NOT_NEEDED];
