import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Config } from '#daemon/local/daemon-process';
import { CLUSTER_DEFAULTS } from './config.ts';
import { type Installation, install } from './installation.ts';
import { Jvm } from './jvm.ts';
import { Rest } from './rest.ts';

/** The process of io.shoal.it.Driver, which submits jobs to any cluster and hosts one MiniCluster at a time. */
export class Driver {
  readonly installation: Installation;
  readonly folder = mkdtempSync(join(tmpdir(), 'shoal-flink-'));
  readonly #jvm: Jvm;
  readonly #replies: AsyncIterator<string, undefined>;
  #logStart = 0;

  private constructor(installation: Installation) {
    this.installation = installation;
    const { classPath, jobsJar } = installation;
    this.#jvm = new Jvm(this.folder, ['-Xmx2g', '-cp', `${classPath}:${jobsJar}`, 'io.shoal.it.Driver']);
    this.#replies = createInterface(this.#jvm.child.stdout)[Symbol.asyncIterator]();
  }

  static async start(version: string): Promise<Driver> {
    return new Driver(await install(version));
  }

  /** What the latest MiniCluster has logged. */
  get log(): string {
    return this.#jvm.log.slice(this.#logStart);
  }

  /** It has two TaskManagers of two slots, and replaces the one before. */
  async miniCluster(config: Config): Promise<Rest> {
    await this.closeMiniCluster();
    this.#logStart = this.#jvm.log.length;
    return new Rest(
      Number(await this.#call('start', { ...CLUSTER_DEFAULTS, 'rest.bind-port': 0, ...config })),
    );
  }

  async closeMiniCluster(): Promise<void> {
    await this.#call('stop', {});
  }

  /** Gives the job's id. */
  async submit(
    cluster: Rest,
    verb: 'exchange' | 'cached' | 'sql',
    input: unknown,
    config: Config = {},
  ): Promise<string> {
    const remote = {
      'execution.target': 'remote',
      'execution.runtime-mode': 'batch',
      'execution.attached': verb === 'cached',
      'rest.address': '127.0.0.1',
      'rest.port': cluster.port,
      'pipeline.jars': `file://${this.installation.jobsJar}`,
      'pipeline.object-reuse': true,
    };
    return String(await this.#call(verb, { ...remote, ...config }, input));
  }

  async stop(): Promise<void> {
    await this.#jvm.kill();
    rmSync(this.folder, { recursive: true, force: true });
  }

  async #call(verb: string, config: Config, input?: unknown): Promise<unknown> {
    this.#jvm.child.stdin.write(`${JSON.stringify({ verb, config, input })}\n`);
    const { value } = await this.#replies.next();
    if (value === undefined) throw new Error(`the driver has exited: ${this.#jvm.log.slice(-4000)}`);
    const { result, error } = JSON.parse(value) as { result: unknown; error?: string };
    if (error) throw new Error(error);
    return result;
  }
}
