import { execFile } from 'node:child_process';
import { dirname, join, resolve } from 'node:path';
import type { DaemonRole } from '../daemon/supervision.ts';
import { INSTALLATION } from '../installation.ts';

const SCRIPT = join(INSTALLATION, 'sbin', 'rss-daemon.sh');
/** Above the script's own deadlines. */
const DEADLINE_MS = 660_000;
/** They follow the operator's, and ssh takes the first value that it is given. */
const SSH_DEFAULTS = ['BatchMode=yes', 'ConnectTimeout=10', 'ServerAliveInterval=10', 'LogLevel=ERROR'];

export type Action = 'start' | 'stop' | 'status';

export interface RemoteDaemon {
  /** Undefined for this machine, which needs no ssh. */
  readonly host: string | undefined;
  readonly role: DaemonRole;
  readonly instance: number;
}

export interface Outcome {
  readonly ok: boolean;
  readonly lines: string[];
}

/** Runs `rss-daemon.sh` on the daemon's host, where Shoal must be at the same path. */
export function act(action: Action, { host, role, instance }: RemoteDaemon): Promise<Outcome> {
  const command = [SCRIPT, action, role, String(instance)];
  const [program = '', ...args] = host === undefined ? command : overSsh(host, command);
  return new Promise((done) => {
    execFile(program, args, { timeout: DEADLINE_MS }, (error, stdout, stderr) => {
      const lines = `${stderr}\n${stdout}`.replaceAll('rss-daemon.sh: ', '').split(/\r?\n/).filter(Boolean);
      const running = action === 'start' && lines.join('\n').match(/^.* is already running \(pid \d+\)/m);
      if (running) done({ ok: true, lines: [running[0]] });
      else
        done({
          ok: !error,
          lines: error && (error.killed || lines.length === 0) ? [...lines, reasonOf(error)] : lines,
        });
    }).stdin?.end();
  });
}

function reasonOf({ killed, message }: { killed?: boolean; message: string }): string {
  return killed ? `no answer in ${DEADLINE_MS / 1000} s` : message;
}

function overSsh(host: string, command: string[]): string[] {
  const { RSS_SSH_OPTS = '-o StrictHostKeyChecking=accept-new' } = process.env;
  const folders = ['RSS_HOME', 'RSS_CONF_DIR'].flatMap((name) => {
    const folder = process.env[name];
    return folder ? `${name}=${resolve(folder)}` : [];
  });
  // A shell that ssh starts reads no profile, and so may not find Node.
  const remote = ['env', ...folders, `SHOAL_NODE_DIR=${dirname(process.execPath)}`, ...command];
  const quoted = remote.map((word) => `'${word.replaceAll("'", `'\\''`)}'`).join(' ');
  const defaults = SSH_DEFAULTS.flatMap((option) => ['-o', option]);
  // The operator's options are shell words, which may be quoted.
  return [
    'sh',
    '-c',
    `exec ssh ${RSS_SSH_OPTS.replace(/\s+/g, ' ')} "$@"`,
    'ssh',
    ...defaults,
    '--',
    host,
    quoted,
  ];
}
