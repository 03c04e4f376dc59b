import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { DaemonRole } from '#common/daemon';
import { parseEntry, setting } from '#common/settings/declaration';
import { confDirectory, type Entry, fileEntries } from '#common/settings/entries';
import type { Settings } from '#common/settings/keys';
import { Problems } from '#common/settings/problems';
import { duration, integer, oneOf, path } from '#common/settings/value-types';
import type { CsvOptions } from './csv-sink.ts';

const PERIOD = setting(duration({ min: 100 }), '10s', '');
const UNIT = setting(oneOf('seconds', 'milliseconds', 'minutes', 'hours', 'days'), 'seconds', '');
const DIRECTORY = setting(path, '/var/log/shoal/metrics', '');
const KNOWN = /^sink\.(prometheusservlet\.class|csv\.(class|period|unit|directory))$/;

/** What `metrics.properties` asks of this role. Prometheus is always on, and a line with no effect gets a warning. */
export function readSinks(role: DaemonRole, settings: Settings): { csv?: CsvOptions; warnings: string[] } {
  const folder = confDirectory(process.env);
  const file = folder && join(folder, 'metrics.properties');
  if (!file || !existsSync(file)) return { warnings: [] };
  const warnings: string[] = [];
  const idle = ({ name }: Entry, why: string): void =>
    void warnings.push(`${file}: ${name} has no effect: ${why}`);
  const chosen = new Map<string, Entry>();
  for (const entry of fileEntries(file)) {
    const [, scope, key = ''] = /^(\*|master|worker)\.(.*)$/.exec(entry.name.toLowerCase()) ?? [];
    if (scope && scope !== '*' && scope !== role) continue;
    if (!KNOWN.test(key)) idle(entry, 'the sinks are prometheusServlet and csv');
    // A role's own line beats one for all, wherever it stands.
    else if (key.includes('csv') && (scope === role || !chosen.get(key)?.name.toLowerCase().startsWith(role)))
      chosen.set(key, entry);
  }

  const off = settings['metrics.system.enable'] ? undefined : 'rss.metrics.system.enable is false';
  const why = chosen.has('sink.csv.class') ? off : 'sink.csv.class is not set';
  if (why) for (const entry of chosen.values()) idle(entry, why);
  if (why) return { warnings };

  const [period, unit, directory] = ['period', 'unit', 'directory'].map((key) =>
    chosen.get(`sink.csv.${key}`),
  );
  // As in RSS, a bare period is counted in `unit`.
  const bare = !period || integer(0).parse(period.text) !== undefined;
  if (unit && !bare) idle(unit, 'the period has a unit of its own');
  const problems = new Problems();
  const counted = (bare && unit && problems.attempt(() => parseEntry(UNIT, unit))) || 'seconds';
  const text = bare ? `${period?.text ?? 10} ${counted}` : period.text;
  const periodEntry = { name: period?.name ?? 'sink.csv.period', source: file, text };
  const periodMs = problems.attempt(() => parseEntry(PERIOD, periodEntry));
  const chosenFolder = directory && problems.attempt(() => parseEntry(DIRECTORY, directory));
  problems.throwIfAny();
  const logs = process.env.RSS_LOG_DIR || join(process.env.RSS_HOME ?? '.', 'logs');
  const instance = role === 'worker' ? process.env.WORKER_INSTANCE || '1' : (settings['ha.node.id'] ?? '1');
  const csv = {
    periodMs: periodMs!,
    directory: chosenFolder ?? logs,
    name: `shoal-${role}-${instance}`,
  };
  return { csv, warnings };
}
