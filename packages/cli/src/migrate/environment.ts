import { byteCount } from '#common/celeborn/values';
import {
  carried,
  type Dropped,
  notNeeded,
  unknown,
  unsupported,
  type Verdict,
} from '#common/celeborn/verdict';
import { messageOf, ShoalError } from '#common/errors';
import { formatSize } from '#common/settings/value-types';
import { type Conversion, type Finding, findingOf } from './conversion.ts';
import { type Assignment, readShellScript } from './shell-script.ts';

const MEBIBYTE = 2 ** 20;

/** The scripts take a heap's size in m or g. */
function memory(text: string): string {
  const mebibytes = Math.ceil(byteCount(text) / MEBIBYTE);
  return mebibytes % 1024 === 0 ? `${mebibytes / 1024}g` : `${mebibytes}m`;
}

const COUNTERPARTS = new Map<string, readonly [name: string, translate: (text: string) => string]>([
  ['CELEBORN_MASTER_MEMORY', ['RSS_MASTER_MEMORY', memory]],
  ['CELEBORN_WORKER_MEMORY', ['RSS_WORKER_MEMORY', memory]],
  ['CELEBORN_WORKER_OFFHEAP_MEMORY', ['RSS_WORKER_OFFHEAP_MEMORY', (text) => formatSize(byteCount(text))]],
  ['CELEBORN_LOG_DIR', ['RSS_LOG_DIR', String]],
  ['CELEBORN_PID_DIR', ['RSS_PID_DIR', String]],
  ['CELEBORN_SSH_OPTS', ['RSS_SSH_OPTS', String]],
  ['CELEBORN_SLEEP', ['RSS_SLEEP', String]],
  // Celeborn's scripts ask only whether it is set.
  ['CELEBORN_NO_DAEMONIZE', ['RSS_NO_DAEMONIZE', () => 'true']],
  ['CELEBORN_LOCAL_IP', ['RSS_BIND_HOST', String]],
  ['CELEBORN_LOCAL_HOSTNAME', ['RSS_ADVERTISE_HOST', String]],
]);

const WITHOUT_COUNTERPART: readonly (readonly [RegExp, Dropped])[] = [
  [/JAVA_(OPTS|HOME)$|CLASSPATH$|^CELEBORN_JARS_DIR$/, notNeeded("Shoal's daemons run no JVM")],
  [
    /^CELEBORN_(PREFER_JEMALLOC|JEMALLOC_PATH)$/,
    notNeeded("a worker's pool is allocated once, at the start"),
  ],
  [
    /^CELEBORN_(HOME|CONF_DIR|IDENT_STRING|ENV_LOADED|PRINT_LAUNCH_COMMAND|SSH_FOREGROUND)$/,
    notNeeded("it is for Celeborn's own scripts"),
  ],
  [/^CELEBORN_NICENESS$/, unsupported("Shoal's scripts set no priority: run them under nice")],
  [/^CELEBORN_/, unknown("Celeborn 0.7's daemons read no such variable")],
  [
    /^AWS_/,
    unsupported('it may be a secret, and is not copied: give it to the daemons for rss.storage.remote'),
  ],
  [/^(HADOOP|YARN)_/, notNeeded("Shoal uses nothing of Hadoop's")],
  [/^WORKER_INSTANCE$/, unsupported("to Shoal's start-all.sh it is the number of workers on each host")],
  [/^/, notNeeded("it is not Celeborn's: copy it to rss-env.sh if the daemons need it")],
];

function judge({ name, text, value }: Assignment, file: string): Verdict {
  const counterpart = COUNTERPARTS.get(name);
  if (!counterpart) return WITHOUT_COUNTERPART.find(([names]) => names.test(name))![1];
  const [ours, translate] = counterpart;
  if (name.endsWith('_DIR') && /\$\{?CELEBORN_HOME\b/.test(text))
    return notNeeded("it is in Celeborn's folder, and Shoal has logs/ and pids/ in its own");
  if (value === undefined)
    return unsupported(`only a run of the script could tell its value: set ${ours} yourself`);
  if (value === '' && ours !== 'RSS_NO_DAEMONIZE') return notNeeded('it is empty');
  try {
    return carried(ours, translate(value));
  } catch (cause) {
    const message = `${file}: ${name} is ${JSON.stringify(value)}: ${messageOf(cause)}`;
    throw new ShoalError('INVALID_CONFIG', message, { cause });
  }
}

/** Celeborn takes its settings from the JVM's properties too. */
function propertyFindings({ name, text, value = text }: Assignment): Finding[] {
  return [...value.matchAll(/-D(celeborn\.[\w.-]+)/g)].map(([, key]) =>
    findingOf(`${name} -D${key}`, unsupported('move it to celeborn-defaults.conf, and migrate again'), ''),
  );
}

function shellQuoted(value: string): string {
  return /^[\w./:-]+$/.test(value) ? value : `'${value.replaceAll("'", `'\\''`)}'`;
}

/** Makes `rss-env.sh` of the text of `celeborn-env.sh`. */
export function convertEnvironment(
  source: string,
  script: string,
): Conversion & { variables: Map<string, string> } {
  const { assignments, commandLines } = readShellScript(script, source);
  const variables = new Map<string, string>();
  const findings = assignments.flatMap((assignment) => {
    const verdict = judge(assignment, source);
    if (verdict.kind === 'carried over') variables.set(verdict.key, verdict.value);
    // A ProxyCommand among ssh's flags may hold a password.
    const isHidden = verdict.kind === 'carried over' && verdict.key === 'RSS_SSH_OPTS';
    const shown = isHidden ? carried(verdict.key, '(as it is)') : verdict;
    return [findingOf(assignment.name, shown, ''), ...propertyFindings(assignment)];
  });
  const notRun = unsupported(
    'it is a command, and was not run: copy it to rss-env.sh if the daemons need it',
  );
  const lines = [...variables].map(([name, value]) => `${name}=${shellQuoted(value)}`);
  const header = ['#!/usr/bin/env bash', '# Written by "shoal migrate". The scripts in sbin/ source it.'];
  return {
    source,
    files: [{ name: 'rss-env.sh', content: [...header, ...lines, ''].join('\n') }],
    findings: [...findings, ...commandLines.map((line) => findingOf(`line ${line}`, notRun, ''))],
    notes: [],
    variables,
  };
}
