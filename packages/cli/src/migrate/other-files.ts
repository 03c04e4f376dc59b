import { carried, notNeeded, unsupported, type Verdict } from '#common/celeborn/verdict';
import { fileEntries } from '#common/settings/entries';
import { readHosts } from '../deploy/hosts-file.ts';
import { formatProperty } from '../spark/properties.ts';
import { type Conversion, findingOf } from './conversion.ts';

/** The files of Celeborn's folder that nothing is made of, and why. */
export const FILES_LEFT: ReadonlyMap<string, string> = new Map([
  ['log4j2.xml', 'set rss.log.levels'],
  ['dynamicConfig.yaml', 'give its quotas to "shoal quota", and its tags to rss.worker.tags'],
]);

/** The two projects share the format of `hosts`. */
export function convertHosts(source: string): Conversion {
  const notes: string[] = [];
  const sections = Object.entries(readHosts(source, (warning) => void notes.push(warning)));
  const content = sections.map(([role, hosts]) => [`[${role}]`, ...hosts, ''].join('\n')).join('\n');
  const findings = sections.map(([role, hosts]) =>
    findingOf(`[${role}]`, carried(String(hosts.length), hosts.length === 1 ? 'host' : 'hosts'), ''),
  );
  return { source, files: [{ name: 'hosts', content }], findings, notes };
}

/** Of the sinks in `metrics.properties`, only that for CSV needs lines in Shoal's. */
export function convertMetrics(source: string): Conversion {
  const judge = (name: string, text: string): Verdict => {
    if (/^(\*|master|worker)\.sink\.csv\.(class|period|unit|directory)$/.test(name))
      return carried(name, name.endsWith('.class') ? 'CsvSink' : text);
    return /\.sink\.prometheusServlet\./.test(name)
      ? notNeeded('Prometheus is always served')
      : unsupported('metrics go to Prometheus and CSV files');
  };
  const verdicts = fileEntries(source).map(({ name, text }) => [name, judge(name, text)] as const);
  const lines = verdicts.flatMap(([, verdict]) =>
    verdict.kind === 'carried over' ? `${formatProperty([verdict.key, verdict.value])}\n` : [],
  );
  return {
    source,
    files: lines.length > 0 ? [{ name: 'metrics.properties', content: lines.join('') }] : [],
    findings: verdicts.map(([name, verdict]) => findingOf(name, verdict, '')),
    notes: [],
  };
}
