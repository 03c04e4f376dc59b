import { type ChildProcess, spawn } from 'node:child_process';
import type { Writable } from 'node:stream';
import { formatAddress } from '#common/address';
import type { DaemonRole } from '#common/daemon';
import { fromFailure, ShoalError } from '#common/errors';
import { EXECUTABLE } from '#common/installation';
import { systemClock, type Timer } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import type { Report } from '../supervision.ts';

const DEADLINE_MS = 60_000;
const KEPT_LOG_CHARACTERS = 256 * 1024;

export type Config = Readonly<Record<string, string | number | boolean>>;

export interface DaemonOptions {
  readonly role: DaemonRole;
  /** Its `RSS_HOME`: data goes under it, and no settings are read from elsewhere. */
  readonly home: string;
  readonly config: Config;
  /** These variables are added to the environment, from which the caller's own `RSS_*` variables are removed. */
  readonly env?: Readonly<Record<string, string>>;
  /** A command that execs the daemon, such as `ip netns exec NAME`. */
  readonly wrapper?: readonly string[];
  /** Another installation's `bin/shoal` can stand in for this one's. */
  readonly executable?: string | undefined;
  /** This pipe is held open for as long as the daemon lives. See `ScratchDirectories`. */
  readonly lifeline?: Writable;
}

export interface Exit {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
}

/** A master or a worker as a child process, which dies with this one. */
export class DaemonProcess {
  readonly role: DaemonRole;
  /** Resolves when it has exited, with no deadline. */
  readonly exit: Promise<Exit>;
  readonly #child: ChildProcess;
  readonly #listening: Promise<void>;
  readonly #ready: Promise<void>;
  #where: Extract<Report, { address: string }> | undefined;
  #failure: ShoalError | undefined;
  #log = '';

  constructor({ role, home, config, env, wrapper = [], executable = EXECUTABLE, lifeline }: DaemonOptions) {
    this.role = role;
    const settings = Object.entries(config).flatMap(([key, value]) => ['--set', `${key}=${value}`]);
    const inherited = Object.entries(process.env).filter(([name]) => !/^(RSS_|WORKER_INSTANCE$)/.test(name));
    const [command, ...args] = [...wrapper, process.execPath, executable, role, '--supervised', ...settings];
    const child = spawn(command!, args, {
      env: { ...Object.fromEntries(inherited), RSS_HOME: home, ...env },
      stdio: ['ignore', 'ignore', 'pipe', 'ipc', lifeline ?? 'ignore'],
      // Ctrl-C must reach only the parent, which may still need the cluster in order to clean up.
      detached: true,
    });
    this.#child = child;
    child.stderr?.setEncoding('utf8').on('data', (text: string) => {
      this.#log = (this.#log + text).slice(-KEPT_LOG_CHARACTERS);
    });
    child.on('error', (cause) => {
      this.#failure ??= new ShoalError('UNAVAILABLE', `cannot run a ${role}: ${cause.message}`, { cause });
    });
    child.on('message', (report: Report) => {
      if (report.event === 'failed') this.#failure = fromFailure(report);
      else this.#where = report;
    });
    this.exit = new Promise((resolve) => child.once('close', (code, signal) => resolve({ code, signal })));
    const reported = (event: Report['event']): Promise<void> =>
      new Promise((resolve) => child.on('message', (report: Report) => report.event === event && resolve()));
    this.#listening = reported('listening');
    this.#ready = reported('ready');
  }

  get pid(): number {
    return this.#child.pid ?? this.#notStarted();
  }

  get running(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** A master's gRPC address, or a worker's push address. */
  get address(): string {
    return (this.#where ?? this.#notStarted()).address;
  }

  get httpPort(): number {
    return (this.#where ?? this.#notStarted()).httpPort;
  }

  get httpUrl(): string {
    const { httpHost, httpPort } = this.#where ?? this.#notStarted();
    return `http://${formatAddress({ host: httpHost, port: httpPort })}`;
  }

  /** The end of what it has written to standard error. */
  get log(): string {
    return this.#log;
  }

  /** Resolves once its ports are open. A worker may not have registered yet. */
  listening(timeoutMs = DEADLINE_MS): Promise<void> {
    return this.#within(this.#beforeExit(this.#listening), timeoutMs, 'open its ports');
  }

  /** Resolves once it can serve, and rejects with its own error if it exits first. */
  ready(timeoutMs = DEADLINE_MS): Promise<void> {
    return this.#within(this.#beforeExit(this.#ready), timeoutMs, 'become ready');
  }

  exited(timeoutMs = DEADLINE_MS): Promise<Exit> {
    return this.#within(this.exit, timeoutMs, 'exit');
  }

  /** Does nothing once it has exited. */
  signal(signal: NodeJS.Signals): void {
    this.#child.kill(signal);
  }

  /** Sends a signal that ends it, and waits for the exit. */
  kill(signal: NodeJS.Signals = 'SIGKILL'): Promise<Exit> {
    this.signal(signal);
    // A frozen process acts on no signal but SIGKILL.
    this.signal('SIGCONT');
    return this.exited();
  }

  #beforeExit(event: Promise<void>): Promise<void> {
    const failed = this.exit.then(({ code, signal }) => {
      const how = signal ?? `code ${code}`;
      throw (
        this.#failure ??
        new ShoalError('UNAVAILABLE', `the ${this.role} exited with ${how}${this.#lastLines()}`)
      );
    });
    return Promise.race([event, failed]);
  }

  async #within<T>(event: Promise<T>, timeoutMs: number, goal: string): Promise<T> {
    let timer: Timer | undefined;
    const late = new Promise<never>((_resolve, reject) => {
      timer = runningClock(systemClock).after(timeoutMs, () => {
        reject(
          new ShoalError(
            'TIMEOUT',
            `the ${this.role} did not ${goal} in ${timeoutMs} ms${this.#lastLines()}`,
          ),
        );
      });
    });
    try {
      return await Promise.race([event, late]);
    } finally {
      timer?.cancel();
    }
  }

  #lastLines(): string {
    return this.#log ? `; its log ends: ${this.#log.trim().slice(-1500)}` : '';
  }

  #notStarted(): never {
    throw new ShoalError('UNAVAILABLE', `the ${this.role} has not started`);
  }
}
