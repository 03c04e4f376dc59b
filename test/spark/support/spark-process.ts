import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { hasCode } from '#common/errors';
import type { Config, Exit } from '#daemon/local/daemon-process';
import { ROOT } from '../../support/cache.ts';

export const PLUGIN_JAR = process.env.SHOAL_SPARK_JAR ?? join(ROOT, 'spark/target/shoal-spark.jar');
const KEPT_LOG_CHARACTERS = 1024 * 1024;
const QUICK_START = '-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=240m';
const LOGGING = `rootLogger.level = ${process.env.SHOAL_SPARK_LOG ?? 'warn'}
rootLogger.appenderRef.console.ref = console
appender.console.type = Console
appender.console.name = console
appender.console.target = SYSTEM_ERR
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d{HH:mm:ss.SSS} %p %c{1}: %m%n%ex
logger.shoal.name = io.shoal
logger.shoal.level = info
`;
/** Spark has Log4j 1 before 3.3. */
const OLD_LOGGING = `log4j.rootCategory = ${process.env.SHOAL_SPARK_LOG ?? 'warn'}, console
log4j.appender.console = org.apache.log4j.ConsoleAppender
log4j.appender.console.target = System.err
log4j.appender.console.layout = org.apache.log4j.PatternLayout
log4j.appender.console.layout.ConversionPattern = %d{HH:mm:ss.SSS} %p %c{1}: %m%n
log4j.logger.io.shoal = info
`;

export interface ProcessOptions {
  /** The installation, from `sparkHome`. */
  readonly home: string;
  /** The JDK, if not the machine's. */
  readonly javaHome?: string | undefined;
  readonly program: 'spark-submit' | 'spark-shell' | 'spark-class';
  readonly args: readonly string[];
  /** Goes into `spark-defaults.conf`. */
  readonly conf: Config;
  /** The program's own arguments must bring the plugin. */
  readonly withoutPlugin?: boolean;
  /** Jars that go beside the plugin's, where it can see their classes. */
  readonly classPath?: readonly string[] | undefined;
  /** Leaves out the JVM flags that trade peak speed for a cheap start. */
  readonly defaultJvmFlags?: boolean | undefined;
}

/** One of Spark's programs, with the plugin on its class path, in a process group that its executors share. */
export class SparkProcess {
  /** Its own `SPARK_HOME` and working directory, removed by `remove`. */
  readonly directory = mkdtempSync(join(tmpdir(), 'shoal-spark-'));
  readonly exited: Promise<Exit>;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #onExit = (): void => this.#discard();
  #log = '';

  constructor(options: ProcessOptions) {
    try {
      furnish(this.directory, options);
    } catch (error) {
      rmSync(this.directory, { recursive: true });
      throw error;
    }
    const inherited = Object.entries(process.env).filter(([name]) => !/^(RSS|SPARK|PYSPARK)_/.test(name));
    this.#child = spawn('bash', [join(this.directory, 'bin', options.program), ...options.args], {
      cwd: this.directory,
      env: {
        ...Object.fromEntries(inherited),
        ...(options.javaHome && { JAVA_HOME: options.javaHome }),
        SPARK_HOME: this.directory,
        SPARK_LOCAL_IP: '127.0.0.1',
        SPARK_LOCAL_HOSTNAME: '127.0.0.1',
        SPARK_LAUNCHER_OPTS: QUICK_START,
      },
      detached: true,
    });
    const keep = (text: string): void => void (this.#log = (this.#log + text).slice(-KEPT_LOG_CHARACTERS));
    this.#child.stdout.setEncoding('utf8').on('data', keep);
    this.#child.stderr.setEncoding('utf8').on('data', keep);
    this.#child.stdin.on('error', (error) => keep(`\nstandard input: ${error.message}\n`));
    this.exited = new Promise((resolve) => {
      this.#child.once('close', (code, signal) => resolve({ code, signal }));
    });
    process.once('exit', this.#onExit);
  }

  /** The driver's JVM, and the id of the process group. */
  get pid(): number {
    return this.#child.pid!;
  }

  get input(): Writable {
    return this.#child.stdin;
  }

  get output(): Readable {
    return this.#child.stdout;
  }

  /** The end of what the driver has printed. */
  get log(): string {
    return this.#log;
  }

  /** What each executor has logged, oldest application first. */
  executorLogs(): string[] {
    const work = join(this.directory, 'work');
    if (!existsSync(work)) return [];
    return readdirSync(work)
      .sort()
      .flatMap((application) => {
        const folder = join(work, application);
        return readdirSync(folder).map((executor) => join(folder, executor, 'stderr'));
      })
      .filter((path) => existsSync(path))
      .map((path) => readFileSync(path, 'utf8'));
  }

  /** The executors of a `local-cluster`, which are the driver's children. */
  executorPids(): number[] {
    return execFileSync('pgrep', ['--parent', String(this.pid), 'java'], { encoding: 'utf8' })
      .trim()
      .split('\n')
      .map(Number);
  }

  /** Sends SIGKILL to the driver and all that it started. */
  async kill(): Promise<void> {
    this.#killGroup();
    await this.exited;
  }

  /** Kills whatever is left, and removes the files. It may be repeated. */
  async remove(): Promise<void> {
    if (!existsSync(this.directory)) return;
    await this.kill();
    process.off('exit', this.#onExit);
    this.#discard();
  }

  #discard(): void {
    this.#killGroup();
    rmSync(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }

  #killGroup(): void {
    try {
      process.kill(-this.pid, 'SIGKILL');
    } catch (error) {
      if (!hasCode(error, 'ESRCH')) throw error;
    }
  }
}

/** Executors work under `SPARK_HOME`, so each run gets one of its own, made of links. */
function furnish(
  directory: string,
  { home, conf, classPath = [], withoutPlugin, defaultJvmFlags }: ProcessOptions,
): void {
  if (!existsSync(PLUGIN_JAR)) throw new Error(`${PLUGIN_JAR} is missing: run "npm run build:spark"`);
  // A copy, since a rebuild would corrupt the jar under a running JVM.
  const plugin = join(directory, 'shoal-spark.jar');
  copyFileSync(PLUGIN_JAR, plugin);
  for (const name of ['bin', 'jars', 'python']) symlinkSync(join(home, name), join(directory, name));
  for (const name of ['conf', 'tmp']) mkdirSync(join(directory, name));
  const flags = `-Djava.io.tmpdir=${join(directory, 'tmp')} ${defaultJvmFlags ? '' : QUICK_START}`;
  const jars = [plugin, ...classPath].join(':');
  const defaults = {
    ...(!withoutPlugin && { 'spark.driver.extraClassPath': jars, 'spark.executor.extraClassPath': jars }),
    'spark.driver.defaultJavaOptions': flags,
    'spark.executor.defaultJavaOptions': flags,
    'spark.ui.enabled': false,
    'spark.ui.showConsoleProgress': false,
    'spark.sql.catalogImplementation': 'in-memory',
    ...conf,
  };
  const lines = Object.entries(defaults).map(([key, value]) => `${key} ${value}\n`);
  writeFileSync(join(directory, 'conf', 'spark-defaults.conf'), lines.join(''));
  writeFileSync(join(directory, 'conf', 'log4j2.properties'), LOGGING);
  writeFileSync(join(directory, 'conf', 'log4j.properties'), OLD_LOGGING);
}
