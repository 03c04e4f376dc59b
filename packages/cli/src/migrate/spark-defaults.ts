import { delimiter } from 'node:path';
import { parseLines } from 'dot-properties';
import { presentName } from '#common/celeborn/former-names';
import { SPARK_ONLY_KEYS, withinBounds } from '#common/celeborn/translate';
import { isOn } from '#common/celeborn/values';
import { carried, notNeeded, unsupported, type Verdict } from '#common/celeborn/verdict';
import { CLIENT_KEYS } from '#common/settings/client-keys';
import type { Entry } from '#common/settings/entries';
import { defaultSettings } from '#common/settings/load';
import { COMET_MANAGER, mergeProperties } from '../spark/merge.ts';
import { formatProperty, sparkProperties } from '../spark/properties.ts';
import { CelebornSettings } from './celeborn-settings.ts';
import { type Conversion, type Finding, findingOf } from './conversion.ts';
import type { Cluster } from './daemon-defaults.ts';
import { formatAddresses, ownHostNotes, parseEndpoints } from './masters.ts';

const MANAGER = 'spark.shuffle.manager';
const REPLACEABLE_MANAGER =
  /^((tungsten-)?sort|org\.apache\.spark\.shuffle\.(celeborn\.(Spark|Rss)|sort\.Sort)ShuffleManager|io\.shoal\..*)$/i;
const CELEBORN_JAR = /(^|\/)celeborn-[^/]*\.jar$|celeborn[^/]*\/spark\/\*$|^org\.apache\.celeborn:/;
/** A comment, or a line with those that continue it. */
const LOGICAL_LINE = /(?:[ \t\f]*[#!][^\r\n]*|(?:\\(?:\r\n|[^]|$)|[^\\\r\n])*)(?:\r\n?|\n|$)/g;

/** The line's bytes are kept as Latin-1, so that they are written as they were in any encoding. */
interface Line {
  readonly raw: string;
  readonly entry: Entry | undefined;
}

interface Surroundings {
  /** Undefined without the settings of Celeborn's daemons. */
  readonly cluster: Cluster | undefined;
  readonly jar: string | undefined;
}

function linesOf(bytes: Buffer, source: string): Line[] {
  const text = bytes.toString('latin1').replace(/^\xEF\xBB\xBF/, '');
  return text.match(LOGICAL_LINE)!.map((raw) => {
    const decoded = Buffer.from(raw, 'latin1').toString().replace(/\r\n?/g, '\n');
    const [name, value = ''] = parseLines(decoded).find((line) => Array.isArray(line)) ?? [];
    return { raw, entry: name ? { name, text: value.trim(), source } : undefined };
  });
}

function isCelebornEntry({ name }: Entry): boolean {
  return name.startsWith('spark.celeborn.');
}

/** Makes Shoal's `spark-defaults.conf` of Celeborn's. Lines that are not about Celeborn stay, and the new ones follow. */
export function convertSparkDefaults(
  source: string,
  bytes: Buffer,
  { cluster, jar }: Surroundings,
): Conversion {
  const lines = linesOf(bytes, source);
  const entries = lines.flatMap(({ entry }) => entry ?? []);
  const values = new Map(entries.map(({ name, text }) => [name, text]));
  const celeborn = new CelebornSettings(entries.filter(isCelebornEntry));
  const verdicts = judgeForJobs(celeborn);
  const added = pluginProperties(values, jar);
  if (cluster) added.set('spark.rss.master.address', formatAddresses(cluster.masters));
  if (cluster?.hasTls) added.set('spark.rss.tls.enabled', 'true');
  for (const verdict of verdicts.values())
    if (verdict.kind === 'carried over') added.set(`spark.rss.${verdict.key}`, verdict.value);

  const findings: Finding[] = [];
  const kept = lines.filter(({ entry }) => {
    if (!entry) return true;
    if (isCelebornEntry(entry)) {
      const verdict = celeborn.overridden(entry) ?? verdicts.get(presentName(entry.name))!;
      findings.push(findingOf(entry.name, verdict, 'spark.rss.'));
      return false;
    }
    const verdict = judgeSparkKey(entry, added);
    if (verdict) findings.push(findingOf(entry.name, verdict, ''));
    return !verdict || verdict.kind === 'unsupported';
  });

  const before = kept.map(({ raw }) => raw).join('');
  const newline = before.includes('\r\n') ? '\r\n' : '\n';
  // The empty line ends a last line that is continued.
  const gap = /[^\r\n]$/.test(before) ? ['', ''] : [''];
  const after = [...gap, '# Written by "shoal migrate".', ...[...added].map(formatProperty), ''].join(
    newline,
  );
  return {
    source,
    files: [{ name: 'spark-defaults.conf', content: Buffer.from(before + after, 'latin1') }],
    findings,
    notes: notesOn(added, celeborn, { cluster, jar }),
  };
}

function judgeForJobs(celeborn: CelebornSettings): Map<string, Verdict> {
  const judge = (key: string, verdict: Verdict): Verdict => {
    if (verdict.kind !== 'carried over') return verdict;
    if (key === 'master.endpoints')
      return carried(verdict.key, formatAddresses(parseEndpoints(`spark.celeborn.${key}`, verdict.value)));
    if (key === 'auth.enabled') return notNeeded('a job signs in whenever it has a token');
    if (SPARK_ONLY_KEYS.includes(verdict.key)) return verdict;
    if (verdict.key in CLIENT_KEYS || /^ssl\.|\.compression\./.test(key)) return withinBounds(verdict);
    return key.startsWith('client.')
      ? unsupported(`a job cannot set it: give the workers rss.${verdict.key}`)
      : notNeeded('it is for daemons, and has no effect in a job');
  };
  return new Map([...celeborn.verdicts()].map(([key, verdict]) => [key, judge(key, verdict)]));
}

/** The lines of `spark-conf` that the file lacks, and its lists of jars without Celeborn's. */
function pluginProperties(values: ReadonlyMap<string, string>, jar: string | undefined): Map<string, string> {
  const lists = new Map<string, string>();
  for (const [name, text] of values) {
    const separator = separatorOf(name);
    const others = separator && text.split(separator).filter((item) => !CELEBORN_JAR.test(item.trim()));
    if (others && others.join(separator) !== text) lists.set(name, others.join(separator));
  }
  const wanted = sparkProperties(defaultSettings(), jar).filter(([name]) => {
    if (name === MANAGER)
      return [REPLACEABLE_MANAGER, COMET_MANAGER].some((kind) => kind.test(values.get(name) ?? 'sort'));
    if (name.startsWith('spark.rss.')) return false;
    return separatorOf(name) !== undefined || !values.has(name);
  });
  const existing = { name: '', values: new Map([...values, ...lists]), lineBreaks: '' };
  return new Map([...[...lists].filter(([, text]) => text), ...mergeProperties(wanted, existing).properties]);
}

function separatorOf(name: string): string | undefined {
  if (/^spark\.(driver|executor)\.extraClassPath$/.test(name)) return delimiter;
  return /^spark\.(jars|jars\.packages|yarn\.dist\.jars)$/.test(name) ? ',' : undefined;
}

/** The verdict on one of Spark's own keys, if it is about Celeborn. Only an unsupported one stays in the file. */
function judgeSparkKey({ name, text }: Entry, added: ReadonlyMap<string, string>): Verdict | undefined {
  const separator = separatorOf(name);
  const hasJar = separator && text.split(separator).some((item) => CELEBORN_JAR.test(item.trim()));
  if (added.has(name)) {
    // The address of a jar may hold a password.
    return carried(
      name,
      separator ? `(its entries, ${hasJar ? "less Celeborn's" : "after Shoal's jar"})` : added.get(name)!,
    );
  }
  if (hasJar) return notNeeded("it names only Celeborn's jar");
  if (name === MANAGER)
    return unsupported("Shoal cannot stand in for another engine's manager, so the line is left as it is");
  if (name === 'spark.shuffle.sort.io.plugin.class' && /celeborn/i.test(text))
    return notNeeded('the plugin fills in its own');
  if (name === 'spark.dynamicAllocation.shuffleTracking.timeout' && /^0+[a-z]*$/i.test(text))
    return notNeeded('the plugin keeps only executors that hold fall-back output, and 0 would release those');
  if (/celeborn/i.test(name) || /\.celeborn\.|-Dceleborn\.|CelebornShuffle/.test(text))
    return unsupported("it is for another program's use of Celeborn, so the line is left as it is");
  return undefined;
}

function notesOn(
  added: ReadonlyMap<string, string>,
  celeborn: CelebornSettings,
  { cluster, jar }: Surroundings,
): string[] {
  const notes: [applies: unknown, text: string][] = [
    [!added.has(MANAGER), `Spark does not use Shoal until ${MANAGER} is io.shoal.spark.ShoalShuffleManager.`],
    [!added.has('spark.rss.master.address'), 'No file names a master: give Spark spark.rss.master.address.'],
    [
      !jar,
      'The plugin is not built, so the class paths lack it: put shoal-spark.jar in $SPARK_HOME/jars, or give --jar.',
    ],
    [
      isOn(celeborn.get('auth.enabled')) || cluster?.hasSecret,
      'Each user of Spark needs spark.rss.auth.token.file, or RSS_TOKEN, from "shoal token".',
    ],
    [added.has('spark.rss.tls.enabled'), 'With an authority of your own, give Spark spark.rss.tls.ca.file.'],
    [
      !added.has('spark.rss.push.data.replicate'),
      'Jobs store two copies, where Celeborn stored one. For one, set spark.rss.push.data.replicate false.',
    ],
  ];
  return [
    ...notes.filter(([applies]) => applies).map(([, text]) => text),
    ...ownHostNotes(celeborn.get('master.endpoints') ?? '', 'spark.rss.master.address'),
  ];
}
