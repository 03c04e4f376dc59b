import { formatAddress } from '#common/address';
import type * as m from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import { UNLIMITED } from '#common/settings/security-keys';
import { formatTable } from '#common/terminal/table';

type Columns<T> = Record<string, (item: T) => string | number | undefined>;

export function table<T>(columns: Columns<T>): (items: readonly T[]) => string {
  const cells = (item: T): (string | number)[] =>
    Object.values(columns).map((cell) => (cell(item) === 0 ? 0 : cell(item) || '-'));
  return (items) => formatTable(Object.keys(columns), items.map(cells));
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}

export function rate(bytesPerSecond: number): string {
  return `${describeBytes(bytesPerSecond)}/s`;
}

function most(limit: number | undefined, format: (amount: number) => string = String): string {
  return limit === undefined || limit === UNLIMITED ? 'unlimited' : format(limit);
}

/** How each kind of item is shown. */
export const TABLES = {
  masters: table<m.MasterStatus>({
    MASTER: (one) => one.node,
    ADDRESS: (one) => one.address,
    ROLE: (one) => one.role,
  }),
  workers: table<m.WorkerStatus>({
    WORKER: (one) => one.id,
    ADDRESS: ({ host, pushPort }) => formatAddress({ host, port: pushPort }),
    STATE: (one) => one.state,
    SLOTS: (one) => `${one.slotsUsed}/${one.slots}`,
    COPIES: (one) => one.copies,
    RACK: (one) => one.rack,
    TAGS: (one) => one.tags.join(),
    CPU: ({ vitals }) => (vitals ? `${Math.round(vitals.cpuCores * 100)}%` : ''),
    MEMORY: ({ vitals }) => (vitals ? describeBytes(vitals.memoryBytes) : ''),
    IN: ({ vitals }) => (vitals ? rate(vitals.receivedRate) : ''),
    OUT: ({ vitals }) => (vitals ? rate(vitals.sentRate) : ''),
  }),
  directories: table<Omit<m.DirectoryStatus, 'address'>>({
    WORKER: (one) => one.worker,
    DIRECTORY: ({ store }) => store!.path,
    STORED: ({ store }) => describeBytes(store!.storedBytes),
    FREE: ({ store }) => describeBytes(store!.freeBytes),
    POOL: ({ store }) => `${describeBytes(store!.poolUsedBytes)}/${describeBytes(store!.poolBytes)}`,
    HEALTH: ({ store }) => [store!.health, store!.problem].filter(Boolean).join(': '),
    KIND: ({ store }) => store!.kind,
    CAPACITY: ({ store }) => (store!.capacityBytes ? describeBytes(store!.capacityBytes) : ''),
    SPEED: ({ store }) => (store!.writeSpeed ? rate(store!.writeSpeed) : ''),
  }),
  applications: table<m.ApplicationStatus>({
    APPLICATION: (one) => one.id,
    NAME: (one) => one.name,
    SHUFFLES: (one) => one.shuffles,
    STORED: (one) => describeBytes(one.storedBytes),
    USER: (one) => one.user,
    KEY: (one) => one.key,
    FALLBACKS: (one) => one.fallbackCount,
    'ENGINE-ID': ({ origin }) => origin?.id,
    'ENGINE-USER': ({ origin }) => origin?.user,
    ENGINE: ({ origin }) => origin?.engine,
  }),
  shuffles: table<m.ShuffleStatus>({
    SHUFFLE: (one) => one.id,
    NAME: (one) => one.name,
    APPLICATION: (one) => one.applicationName,
    STATE: (one) => one.state,
    MAPS: (one) => `${one.finishedMaps}/${one.maps ?? '?'}`,
    PARTITIONS: (one) => one.partitions,
    COPIES: (one) => one.copies,
    STORED: (one) => describeBytes(one.storedBytes),
    RISK: ({ risk }) => risk?.state,
    'ENGINE-ID': (one) => one.applicationOrigin?.id,
    STAGE: ({ origin }) => origin?.stage,
    'CALL-SITE': ({ origin }) => origin?.callSite,
  }),
  partitions: table<m.PartitionSize>({
    PARTITION: (one) => one.partition,
    RECORDS: (one) => one.records,
    RAW: (one) => describeBytes(one.rawBytes),
    STORED: (one) => describeBytes(one.bytes),
  }),
  hotspots: table<m.HotPartition>({
    PARTITION: (one) => one.partition,
    RATIO: (one) => `${one.ratio.toFixed(1)} in ${one.measure}`,
    RECORDS: (one) => one.records,
    RAW: (one) => describeBytes(one.rawBytes),
    STORED: (one) => describeBytes(one.bytes),
    'LARGEST MAPS': ({ maps }) =>
      maps.map(({ map, share }) => `${map} (${(100 * share).toFixed(1)}%)`).join(', '),
  }),
  keys: table<m.HeavyKey>({
    KEY: (one) => JSON.stringify(one.key),
    PARTITION: (one) => one.partition,
    'ESTIMATED RECORDS': (one) => one.records,
  }),
  locations: table<m.LocationStatus>({
    PARTITIONS: ({ partitions }) => `${partitions!.from}-${partitions!.to - 1}`,
    EPOCH: (one) => one.epoch,
    SEALED: (one) => (one.sealed ? 'yes' : 'no'),
    COPIES: (one) =>
      one.copies
        .map(({ address, state }) => `${address || '?'}${state === 'active' ? '' : `(${state})`}`)
        .join(),
    PROBLEM: (one) => one.problem || (one.short ? 'too few copies' : ''),
  }),
  quotas: table<m.QuotaStatus>({
    USER: ({ quota }) => quota!.user,
    APPLICATION: ({ quota }) => quota!.application ?? '(all)',
    BYTES: ({ bytes, quota }) => `${describeBytes(bytes)}/${most(quota!.limits?.bytes, describeBytes)}`,
    SHUFFLES: ({ shuffles, quota }) => `${shuffles}/${most(quota!.limits?.shuffles)}`,
    SLOTS: ({ slots, quota }) => `${slots}/${most(quota!.limits?.slots)}`,
    PARTITION: ({ partitionBytes: used, quota }) =>
      (used === undefined ? '' : `${describeBytes(used)}/`) +
      most(quota!.limits?.partitionBytes, describeBytes),
    NAME: (one) => one.applicationName,
  }),
  events: table<m.Event>({
    TIME: (one) => new Date(one.timeMs).toISOString(),
    LEVEL: (one) => one.level,
    ABOUT: (one) => one.address || one.shuffle || one.application,
    EVENT: (one) => one.message,
  }),
  settings: table<m.SettingStatus>({
    KEY: (one) => one.key,
    VALUE: (one) => one.value,
    SOURCE: (one) => one.source,
    DYNAMIC: (one) => (one.dynamic ? 'yes' : 'no'),
    DEFAULT: (one) => one.defaultValue,
    UNIT: (one) => one.unit,
    DESCRIPTION: (one) => one.description,
  }),
  problems: table<m.Problem>({ SEVERITY: (one) => one.severity, PROBLEM: (one) => one.message }),
};
