import { existsSync } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Command } from 'commander';
import { ShoalError } from '#common/errors';
import { explainingFailure } from '#common/runtime/file-error';
import { fileEntries } from '#common/settings/entries';
import { plainText } from '#common/terminal/plain-text';
import { formatTable } from '#common/terminal/table';
import { BUILT_JAR } from '../spark/command.ts';
import type { Conversion, NewFile } from './conversion.ts';
import { convertDaemonDefaults } from './daemon-defaults.ts';
import { convertEnvironment } from './environment.ts';
import { convertHosts, convertMetrics, FILES_LEFT } from './other-files.ts';
import { convertSparkDefaults } from './spark-defaults.ts';
import { writeAllOrNothing } from './write-files.ts';

const SOURCES = ['celeborn-defaults.conf', 'celeborn-env.sh', 'spark-defaults.conf'] as const;
const KINDS = ['carried over', 'not needed', 'unsupported', 'unknown'] as const;

interface MigrateFlags {
  readonly from: string;
  readonly to: string;
  readonly jar?: string;
}

export function migrateCommand(): Command {
  return new Command('migrate')
    .description("write Shoal's settings from Apache Celeborn's, and say what becomes of each key")
    .requiredOption('--from <folder>', `holds any of ${SOURCES.join(', ')}`)
    .requiredOption('--to <folder>', 'gets the new files; none is ever overwritten')
    .option('--jar <path>', "where Spark's hosts have the plugin (default: spark/target/shoal-spark.jar)")
    .action(migrate);
}

async function migrate(flags: MigrateFlags): Promise<void> {
  const [from, to] = [resolve(flags.from), resolve(flags.to)];
  const jar = flags.jar === undefined ? [BUILT_JAR].find(existsSync) : resolve(flags.jar);
  const names = await explainingFailure(`read the folder ${from}`, () => readdir(from));
  if (!SOURCES.some((name) => names.includes(name))) {
    const advice = names.includes('conf') ? `: try --from ${join(from, 'conf')}` : '';
    throw new ShoalError('NOT_FOUND', `${from} has none of ${SOURCES.join(', ')}${advice}`);
  }
  const conversions = await convert((name) => (names.includes(name) ? join(from, name) : undefined), to, jar);
  const files = (await Promise.all(conversions.map(keepPrivate))).flat();
  await writeAllOrNothing(to, files);
  const left = [...FILES_LEFT].filter(([name]) => names.includes(name));
  printReport(
    conversions,
    left.map(([name, advice]) => `${name} does not carry over: ${advice}.`),
    to,
  );
}

async function convert(
  find: (name: string) => string | undefined,
  to: string,
  jar: string | undefined,
): Promise<Conversion[]> {
  const [defaults, script, sparkDefaults] = SOURCES.map(find);
  const [hosts, metrics] = ['hosts', 'metrics.properties'].map(find);
  const environment = script
    ? convertEnvironment(script, new TextDecoder().decode(await readText(script)))
    : undefined;
  const variables = environment?.variables ?? new Map<string, string>();
  const daemons = defaults
    ? convertDaemonDefaults(defaults, fileEntries(defaults), { to, variables })
    : undefined;
  const spark =
    sparkDefaults &&
    convertSparkDefaults(sparkDefaults, await readText(sparkDefaults), { cluster: daemons?.cluster, jar });
  // Spark's own folder may have a metrics.properties too.
  const isCeleborns = daemons ?? environment;
  return [
    daemons,
    environment,
    isCeleborns && hosts && convertHosts(hosts),
    isCeleborns && metrics && convertMetrics(metrics),
    spark,
  ].filter((conversion) => typeof conversion === 'object');
}

async function readText(file: string): Promise<Buffer> {
  const bytes = await explainingFailure(`read ${file}`, () => readFile(file));
  if (!bytes.includes(0)) return bytes;
  throw new ShoalError(
    'INVALID_CONFIG',
    `cannot read ${file}: it is not UTF-8 text (save it as UTF-8, not UTF-16)`,
  );
}

/** A new file may hold secrets of the old one, so no more users may read it. */
async function keepPrivate({ source, files }: Conversion): Promise<NewFile[]> {
  const { mode } = await stat(source);
  return files.map((file) => ({ mode: (mode & 0o066) | 0o600, ...file }));
}

function printReport(conversions: readonly Conversion[], furtherNotes: readonly string[], to: string): void {
  for (const { source, findings } of conversions) {
    const rows = KINDS.flatMap((kind) => findings.filter((finding) => finding.kind === kind));
    const table = formatTable(
      ['KEY', 'VERDICT', 'DETAIL'],
      rows.map(({ name, kind, detail }) => [name, kind, detail]),
    );
    console.log(`${plainText(source)}\n${table}\n`);
  }
  const notes = [...conversions.flatMap((conversion) => conversion.notes), ...furtherNotes];
  if (notes.length > 0) console.log(`Notes\n${notes.map((note) => `- ${plainText(note)}\n`).join('')}`);

  const findings = conversions.flatMap((conversion) => conversion.findings);
  const counts = KINDS.map((kind) => `${findings.filter((finding) => finding.kind === kind).length} ${kind}`);
  const names = conversions.flatMap(({ files }) => files.map(({ name }) => name));
  console.log(plainText(`${counts.join(', ')}. ${to} has ${names.join(', ')}.`));
  if (names.includes('rss-defaults.conf'))
    console.log('With RSS_CONF_DIR set to that folder, run "shoal config", and then sbin/start-all.sh.');
}
