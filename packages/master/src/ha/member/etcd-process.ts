import { type ChildProcess, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Writable } from 'node:stream';
import { messageOf } from '#common/errors';
import { deferred, ignore } from '#common/runtime/waiting';

/**
 * Becomes etcd, beside a watcher that holds a pipe from the master. However the master dies, the pipe closes, and the
 * watcher kills etcd and removes its working folder. A line on the pipe dismisses the watcher.
 */
const TETHER = '(read -r _ <&3 || { kill -9 $$; rm -rf -- "$PWD"; }) >/dev/null 2>&1 & exec "$@" 3<&-';
/** What sh exits with when it cannot run a program. */
const NOT_RUNNABLE = [126, 127];
const STOP_MS = 3000;
/**
 * etcd takes `ETCD_*` for flags, and would send its Raft traffic to a proxy even though that goes to Unix sockets. It
 * has no use for Shoal's own variables, which may hold a token, nor for systemd's socket.
 */
const WITHHELD = /^(ETCD_(?!UNSUPPORTED_ARCH$)|RSS_|NOTIFY_SOCKET$)|_proxy$/i;

/** Raft's words when its leader counts on entries that this member has acknowledged, and no longer has. */
const LOG_LOST = 'Was the raft log corrupted, truncated, or lost?';

export interface EtcdExit {
  readonly runnable: boolean;
  /** Its exit, with its last complaint. */
  readonly reason: string;
}

/** One run of etcd, which does not outlive this process. */
export class EtcdProcess {
  readonly ended: Promise<EtcdExit>;
  readonly #child: ChildProcess;
  #lostLog = false;

  constructor(command: readonly string[], folder: string, complain: (line: string) => void) {
    const env = Object.entries(process.env).filter(([name]) => !WITHHELD.test(name));
    const child = (this.#child = spawn('/bin/sh', ['-c', TETHER, 'etcd', ...command], {
      cwd: folder,
      env: { ...Object.fromEntries(env), PWD: folder },
      // A Ctrl-C must not stop it before the master has resigned.
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    }));
    const tether = (child.stdio[3] as Writable).on('error', ignore);
    const ended = deferred<EtcdExit>();
    let complaint = '';
    createInterface({ input: child.stderr! }).on('line', (line) => {
      // The rest is the stack trace of a panic.
      if (!/^(\{|panic|etcd|flag)/.test(line)) return;
      complaint = summarize(line);
      this.#lostLog ||= line.includes(LOG_LOST);
      complain(complaint);
    });
    child.on('error', (error) => {
      ended.resolve({ runnable: true, reason: messageOf(error) });
    });
    child.on('exit', () => tether.end('\n'));
    child.on('close', (code, signal) => {
      const exit = signal ? `was ended by ${signal}` : `exited with status ${code}`;
      ended.resolve({
        runnable: !NOT_RUNNABLE.includes(code ?? 0),
        reason: complaint ? `${exit}: ${complaint}` : exit,
      });
    });
    this.ended = ended.promise;
  }

  /** It has ended because its data is behind what the group knows it to have stored. */
  get lostLog(): boolean {
    return this.#lostLog;
  }

  async stop(): Promise<void> {
    this.#child.kill('SIGTERM');
    const timer = setTimeout(() => this.#child.kill('SIGKILL'), STOP_MS);
    await this.ended;
    clearTimeout(timer);
  }
}

function summarize(line: string): string {
  const field = (name: string): string[] =>
    new RegExp(`"${name}":"((?:[^"\\\\]|\\\\.)*)"`).exec(line)?.slice(1) ?? [];
  return [...field('msg'), ...field('error')].join(': ') || line;
}
