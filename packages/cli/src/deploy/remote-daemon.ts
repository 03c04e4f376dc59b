import { execFile } from 'node:child_process';
import { dirname, join, resolve } from 'node:path';
import type { DaemonRole } from '#common/daemon';
import { INSTALLATION } from '#common/installation';

const SCRIPT = join(INSTALLATION, 'sbin', 'rss-daemon.sh');
/** Above the script's own deadlines. */
const DEADLINE_MS = 660_000;
/** They follow the operator's, and ssh takes the first value that it is given. */
const SSH_DEFAULTS = ['BatchMode=yes', 'ConnectTimeout=10', 'ServerAliveInterval=10', 'LogLevel=ERROR'];

export type Action = 'start' | 'stop' | 'status' | 'check';

/** Whether a worker that is stopped hands over none of its data, or all. */
export type Leaving = '--quick' | '--for-good';

export interface RemoteDaemon {
  /** The host is undefined for this machine, which needs no ssh. */
  readonly host: string | undefined;
  readonly role: DaemonRole;
  readonly instance: number;
}

export interface Outcome {
  readonly ok: boolean;
  readonly lines: string[];
}

/** The environment as it was before `rss-daemon.sh` added that of `rss-env.sh`, which each daemon reads for itself. */
function callerEnvironment(): NodeJS.ProcessEnv {
  const saved = process.env.SHOAL_CALLER_ENV;
  const env = saved ? (JSON.parse(saved) as NodeJS.ProcessEnv) : process.env;
  // Neither a shell that ssh starts nor the caller's may find Node.
  return { ...env, SHOAL_NODE_DIR: dirname(process.execPath) };
}

/** Runs `rss-daemon.sh` on the daemon's host, where Shoal must be at the same path. */
export function act(
  action: Action,
  { host, role, instance }: RemoteDaemon,
  leaving: Leaving,
): Promise<Outcome> {
  const command = [SCRIPT, action, role, String(instance)];
  if (action === 'stop' && role === 'worker') command.push(leaving);
  const [program = '', ...args] = host === undefined ? command : overSsh(host, command);
  const env = host === undefined ? callerEnvironment() : process.env;
  return new Promise((done) => {
    execFile(program, args, { env, timeout: DEADLINE_MS }, (error, stdout, stderr) => {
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
  const caller = callerEnvironment();
  const folders = ['RSS_HOME', 'RSS_CONF_DIR', 'SHOAL_NODE_DIR'].flatMap((name) => {
    const folder = caller[name];
    return folder ? `${name}=${resolve(folder)}` : [];
  });
  const remote = ['env', ...folders, ...command];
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
