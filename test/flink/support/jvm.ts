import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { QUICK_START } from './installation.ts';

const KEPT_LOG_CHARACTERS = 4 << 20;
const LOGGING = fileURLToPath(new URL('log4j.properties', import.meta.url));
/** Flink's scripts open these and more. */
const OPENS = ['lang', 'net', 'io', 'nio', 'util', 'util.concurrent', 'time'].map(
  (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
);

export interface JvmOptions {
  /** Leaves out the flags that trade peak speed for a cheap start. */
  readonly atFullSpeed?: boolean | undefined;
  readonly logLevel?: 'warn' | 'info' | undefined;
}

/** A Java process with its own temporary folder, which dies with this one. */
export class Jvm {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<unknown>;
  #log = '';

  constructor(folder: string, args: readonly string[], { atFullSpeed, logLevel = 'warn' }: JvmOptions = {}) {
    const properties = [
      `-Dlog4j.configurationFile=${LOGGING}`,
      `-Dlog.level=${logLevel}`,
      `-Djava.io.tmpdir=${folder}`,
    ];
    const env = Object.fromEntries(
      Object.entries(process.env).filter(([name]) => !/^(RSS|FLINK)_/.test(name)),
    );
    const java = ['java', ...(atFullSpeed ? [] : QUICK_START), ...OPENS, ...properties, ...args];
    this.child = spawn('setpriv', ['--pdeathsig', 'KILL', ...java], { cwd: folder, env });
    this.child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.#log = (this.#log + text).slice(-KEPT_LOG_CHARACTERS);
    });
    this.child.stdout.resume();
    this.exited = new Promise((resolve) => this.child.once('close', resolve));
  }

  get log(): string {
    return this.#log;
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exited;
  }
}
