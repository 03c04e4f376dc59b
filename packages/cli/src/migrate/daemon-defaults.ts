import { join } from 'node:path';
import { type Address, isLoopback } from '#common/address';
import { presentName } from '#common/celeborn/former-names';
import { SPARK_ONLY_KEYS, withinBounds } from '#common/celeborn/translate';
import { byteCount, isOn, items } from '#common/celeborn/values';
import { notNeeded, unknown, unsupported, type Verdict } from '#common/celeborn/verdict';
import { newSecret } from '#common/security/secrets';
import { POOL_HEADROOM } from '#common/settings/cross-checks';
import type { Entry } from '#common/settings/entries';
import { defaultSettings } from '#common/settings/load';
import { formatSize } from '#common/settings/value-types';
import { formatProperty } from '../spark/properties.ts';
import { CelebornSettings } from './celeborn-settings.ts';
import { type Conversion, type Finding, findingOf, type NewFile } from './conversion.ts';
import { findMasters } from './masters.ts';

const CELEBORN_OFF_HEAP = '1g';
const SECRET_FILE = 'secret';

/** For each key of Shoal's whose default is not Celeborn's, what that means to one who never set it. */
const OTHER_DEFAULTS = {
  'application.timeout':
    "A silent job's shuffles are removed after 120s, not 300s: see rss.application.timeout.",
  'disk.space.safe.watermark.size':
    'A worker leaves 1% of a large disk free, and at least 1g, not 5g: see rss.disk.space.safe.watermark.size.',
};

/** What Spark's settings must agree with. */
export interface Cluster {
  readonly masters: readonly Address[];
  readonly hasSecret: boolean;
  readonly hasTls: boolean;
}

interface Surroundings {
  /** The folder that is written to. */
  readonly to: string;
  /** The variables of the new `rss-env.sh`. */
  readonly variables: ReadonlyMap<string, string>;
}

type Settings = Map<string, string>;

/** Makes `rss-defaults.conf` of the entries of `celeborn-defaults.conf`. */
export function convertDaemonDefaults(
  source: string,
  entries: readonly Entry[],
  surroundings: Surroundings,
): Conversion & { cluster: Cluster } {
  const isRead = ({ name }: Entry): boolean => name.startsWith('celeborn.');
  const celeborn = new CelebornSettings(entries.filter(isRead));
  const verdicts = celeborn.verdicts();
  const masters = findMasters(celeborn);
  for (const [key, verdict] of masters.verdicts) if (verdicts.has(key)) verdicts.set(key, verdict);

  const settings: Settings = new Map(masters.settings);
  for (const [key, alone] of verdicts) {
    const verdict = forDaemons(alone);
    verdicts.set(key, verdict);
    if (verdict.kind === 'carried over') settings.set(verdict.key, verdict.value);
  }
  const access = guardAccess(settings, celeborn, masters.addresses, surroundings);
  if (access.files.length > 0 && !isOn(celeborn.get('auth.enabled')))
    verdicts.set('auth.enabled', unsupported('one secret guards HTTP and every other port'));
  const poolNotes = fitPool(settings, surroundings);

  const findings = entries.map((entry) => {
    if (!isRead(entry)) return ignoredLine(entry);
    const verdict = celeborn.overridden(entry) ?? verdicts.get(presentName(entry.name))!;
    return findingOf(entry.name, verdict, 'rss.');
  });
  const lines = [...settings].map(([key, value]) => formatProperty([`rss.${key}`, quoted(value)]));
  const header = '# Written by "shoal migrate". Every key is in docs/configuration.md.';
  return {
    source,
    files: [{ name: 'rss-defaults.conf', content: [header, ...lines, ''].join('\n') }, ...access.files],
    findings,
    notes: [
      ...access.notes,
      ...tlsNotes(settings),
      ...masters.notes,
      ...poolNotes,
      ...Object.entries(OTHER_DEFAULTS).flatMap(([key, note]) => (settings.has(key) ? [] : note)),
      "The ports are Celeborn's. To run both on one host, give Shoal others.",
    ],
    cluster: {
      masters: masters.addresses,
      hasSecret: settings.has('auth.secret.file'),
      hasTls: settings.has('tls.enabled'),
    },
  };
}

function forDaemons(verdict: Verdict): Verdict {
  return verdict.kind === 'carried over' && SPARK_ONLY_KEYS.includes(verdict.key)
    ? notNeeded(`no job reads it from this file: in Spark's, it is spark.rss.${verdict.key} ${verdict.value}`)
    : withinBounds(verdict);
}

/** Shoal would take the rest of the value for a comment. */
function quoted(value: string): string {
  return /(^|\s)#/.test(value) ? `"${value}"` : value;
}

/** A line with no dotted name may be the rest of a password. */
function ignoredLine({ name }: Entry): Finding {
  const shown = /^[a-z]+(\.[\w-]+){2,}$/i.test(name) ? name : '(a line with no key)';
  return findingOf(shown, unknown('Celeborn reads only keys that begin with "celeborn."'), '');
}

/** The new cluster is as open as the old one was, and no more. */
function guardAccess(
  settings: Settings,
  celeborn: CelebornSettings,
  masters: readonly Address[],
  { to, variables }: Surroundings,
): { files: NewFile[]; notes: string[] } {
  const guardsHttp = ['master', 'worker'].some(
    (role) => !/^(none)?$/i.test(celeborn.get(`${role}.http.auth.supportedSchemes`) ?? ''),
  );
  // A variable may turn authentication on, for all that can be told here.
  if (guardsHttp || !/^(false)?$/i.test(celeborn.get('auth.enabled') ?? '')) {
    const file = join(to, SECRET_FILE);
    settings.set('auth.enabled', 'true').set('auth.secret.file', file);
    return {
      files: [{ name: SECRET_FILE, content: `${newSecret()}\n`, mode: 0o600 }],
      notes: [
        `Celeborn has authentication on, so ${file} is a new secret. Copy that one file to every daemon.`,
      ],
    };
  }
  const isPrivate = masters.every(({ host }) => host === 'localhost' || isLoopback(host));
  if (isPrivate && !settings.has('bind.host') && !variables.has('RSS_BIND_HOST'))
    return { files: [], notes: [] };
  settings.set('auth.enabled', 'false');
  const note =
    'Celeborn has no authentication, so rss.auth.enabled is false: whoever reaches the cluster can read and ' +
    'delete its data. To close it, see docs/security.md.';
  return { files: [], notes: [note] };
}

function tlsNotes(settings: Settings): string[] {
  if (!settings.has('tls.enabled')) return [];
  return [
    'Celeborn has TLS on, so no daemon starts until you export its key store as PEM, and set rss.tls.cert.file, ' +
      'rss.tls.key.file and rss.tls.ca.file.',
  ];
}

/** Celeborn takes buffers as it needs them. Shoal takes its whole pool at the start, so that must fit. */
function fitPool(settings: Settings, { variables }: Surroundings): string[] {
  const [buffer, offHeap] = [
    settings.get('worker.flush.buffer.size'),
    variables.get('RSS_WORKER_OFFHEAP_MEMORY'),
  ];
  if (!buffer && !offHeap) return [];
  const defaults = defaultSettings();
  const listed = settings.get('worker.base.dirs');
  const directories = listed
    ? items(listed).length
    : Number(settings.get('worker.base.dir.number') ?? defaults['worker.base.dir.number']);
  const bufferBytes = buffer ? byteCount(buffer) : defaults['worker.flush.buffer.size'];
  const memoryBytes = byteCount(offHeap ?? CELEBORN_OFF_HEAP);
  const capacity = Math.max(1, Math.floor(memoryBytes / POOL_HEADROOM / directories / bufferBytes));
  if (capacity >= defaults['worker.flush.queue.capacity']) return [];
  settings.set('worker.flush.queue.capacity', String(capacity));
  return [
    `rss.worker.flush.queue.capacity is ${capacity}, so that a worker's pool fits in the ${formatSize(memoryBytes)} ` +
      'that Celeborn has outside its heap. "shoal plan" sizes it anew.',
  ];
}
