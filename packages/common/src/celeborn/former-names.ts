/** The start of a key's former name, and that of its present one. The first that fits counts. */
const RENAMINGS: readonly (readonly [former: RegExp, present: string])[] = [
  [/^application\.heartbeatInterval$/, 'client.$&'],
  [/^(application|worker)\.heartbeat\.timeout$/, 'master.heartbeat.$1.timeout'],
  [/^client\.heartbeat\.interval$/, 'data.heartbeat.interval'],
  [/^client\.maxRetries$/, 'masterClient.maxRetries'],
  [/^client\.reserveSlots\.rackware\./, 'client.reserveSlots.rackaware.'],
  [/^client\.spark\.fetch\.throwsFetchFailure$/, 'client.spark.stageRerun.enabled'],
  [/^client\.spark\.shuffle\.checkWorker\./, 'client.shuffle.checkWorker.'],
  [/^columnar\.(shuffle\.)?/, 'columnarShuffle.'],
  [/^fetch\.maxRetries$/, 'client.fetch.maxRetriesForEachReplica'],
  [/^fetch\.(maxReqsInFlight|maxRetriesForEachReplica|timeout)$/, 'client.$&'],
  [/^ha\.(master\.|(?=enabled$))/, 'master.ha.'],
  [/^metrics\.(master|worker)\.prometheus\./, '$1.http.'],
  [/^(master|worker)\.metrics\.prometheus\./, '$1.http.'],
  [/^push\.data\.timeout$/, 'client.push.timeout'],
  [/^push\.maxReqsInFlight$/, 'client.$&.total'],
  [/^push\.sortMemory\./, 'client.spark.push.sort.memory.'],
  [/^push\.(buffer|limit|maxBytesSizeInFlight|queue|replicate|retry|sort|stageEnd)\./, 'client.$&'],
  [/^quota\.identity\./, 'identity.'],
  [/^rpc\.(cache|registerShuffle)\./, 'client.$&'],
  [/^rpc\.dispatcher\.numThreads$/, 'rpc.dispatcher.threads'],
  [/^rpc\.haClient\./, 'masterClient.rpc.'],
  [/^(client\.spark\.)?shuffle\.forceFallback\.(?=numPartitions)/, 'client.spark.shuffle.fallback.'],
  [/^shuffle\.(forceFallback\.enabled|writer)$/, 'client.spark.$&'],
  [/^shuffle\.estimatedPartitionSize\./, 'master.estimatedPartitionSize.'],
  [/^shuffle\.initialEstimatedPartitionSize$/, 'master.estimatedPartitionSize.initialSize'],
  [/^shuffle\.minPartitionSizeToEstimate$/, 'master.estimatedPartitionSize.minSize'],
  [/^shuffle\.partitionSplit\.min$/, 'worker.$&'],
  [/^shuffle\.register\./, 'client.registerShuffle.'],
  [/^shuffle\.(batchHandle|compression|expired|manager|partition|rangeReadFilter)/, 'client.$&'],
  [/^slots\.assign\./, 'master.slot.assign.'],
  [/^slots\.reserve\./, 'client.reserveSlots.'],
  [/^storage\.activeTypes$/, 'storage.availableTypes'],
  [/^storage\.memoryMapThreshold$/, 'data.$&'],
  [/^worker\.(shuffle\.)?commit\./, 'worker.commitFiles.'],
  [/^worker\.disk\.check\.timeout$/, 'worker.monitor.disk.check.timeout'],
  [/^worker\.disk\.checkFileClean\./, 'worker.storage.checkDirsEmpty.'],
  [/^worker\.(disk\.reserve\.size|workingDir)$/, 'worker.storage.$1'],
  [/^worker\.excluded\./, 'client.excludedWorker.'],
  [/^worker\.flusher\.avgFlushTime\./, 'worker.flusher.diskTime.'],
  [/^worker\.memory\.(check|report)Interval$/, 'worker.monitor.memory.$1.interval'],
  [/^worker\.monitor\.disk\.checkInterval$/, 'worker.monitor.disk.check.interval'],
  [/^worker\.partition\.split\./, 'worker.shuffle.partitionSplit.'],
];

/** The name that Celeborn 0.7 gives a key, without `celeborn.` or `spark.celeborn.`. */
export function presentName(name: string): string {
  const key = name.replace(/^(spark\.)?celeborn\./i, '');
  const renaming = RENAMINGS.find(([former]) => former.test(key));
  return renaming ? key.replace(...renaming) : key;
}
