import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ShoalError } from '#common/errors';
import { type Config, type DaemonOptions, DaemonProcess } from './daemon-process.ts';
import { readOptions, workerBaseDirs, workerDirectories } from './options.ts';
import { ScratchDirectories } from './scratch-directories.ts';

export interface ClusterOptions {
  /** Default: 2, the fewest that hold two copies. */
  readonly workers?: number | undefined;
  /** Every daemon gets these settings. Each worker gets a temporary folder of its own in each of `rss.worker.base.dirs`. */
  readonly config?: Config | undefined;
  /** Every daemon gets these variables. */
  readonly env?: DaemonOptions['env'];
  readonly executable?: DaemonOptions['executable'];
}

/** What one start of a daemon changes. Keys are given without `rss.`. */
export type Launch = Partial<Pick<DaemonOptions, 'config' | 'env' | 'wrapper' | 'executable'>>;

/** A master and workers as child processes, on free ports and in temporary folders. */
export class ProcessCluster {
  readonly #config: Config;
  readonly #launch: Launch;
  readonly #scratch: ScratchDirectories;
  readonly #workers: DaemonProcess[] = [];
  #master: DaemonProcess | undefined;
  #address: string | undefined;
  #stopped: Promise<void> | undefined;

  private constructor(config: Config, launch: Launch, scratch: ScratchDirectories) {
    this.#launch = launch;
    this.#config = config;
    this.#scratch = scratch;
  }

  /** Resolves when every worker has registered. */
  static async start({
    workers = 2,
    config = {},
    env,
    executable,
  }: ClusterOptions = {}): Promise<ProcessCluster> {
    const { chosen, disks } = readOptions(workers, config);
    const cluster = new ProcessCluster(
      chosen,
      { env, executable },
      await ScratchDirectories.create([tmpdir(), ...disks]),
    );
    try {
      await cluster.startMaster();
      await Promise.all(Array.from({ length: workers }, (_, index) => cluster.startWorker(index)));
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** The master's address, which its restarts keep. */
  get address(): string {
    return this.#address ?? this.master.address;
  }

  /** A temporary folder that goes with the cluster. */
  get directory(): string {
    return this.#scratch.paths[0]!;
  }

  get master(): DaemonProcess {
    if (!this.#master) throw new ShoalError('UNAVAILABLE', 'the master has not started');
    return this.#master;
  }

  /** The latest process of each worker, running or not. */
  get workers(): readonly DaemonProcess[] {
    return this.#workers;
  }

  workerDirectories(index: number): string[] {
    return workerDirectories(this.#scratch.paths, index);
  }

  /** Starts the master, or starts it again with the same state and port once it has exited. */
  async startMaster(launch: Launch = {}): Promise<DaemonProcess> {
    const config = {
      'master.prometheus.metric.port': 0,
      'master.storage.dir': join(this.directory, 'master'),
      'master.address': this.#address ?? '127.0.0.1:0',
      ...(this.#address ? this.#configWithoutMaster() : this.#config),
    };
    const master = this.#spawn('master', this.#master, config, launch);
    this.#master = master;
    await master.ready();
    this.#address = master.address;
    return master;
  }

  /** Adds a worker, or starts one that has exited again on its directories, with new ports. */
  async startWorker(index = this.#workers.length, launch: Launch = {}): Promise<DaemonProcess> {
    const config = {
      'worker.prometheus.metric.port': 0,
      ...this.#configWithoutMaster(),
      'master.address': this.address,
      'worker.base.dirs': workerBaseDirs(this.#scratch.paths, index, this.#config),
    };
    const worker = this.#spawn('worker', this.#workers[index], config, launch);
    this.#workers[index] = worker;
    await worker.ready();
    return worker;
  }

  /** Kills every daemon, since their data is about to go, and removes the folders. It may be repeated. */
  stop(): Promise<void> {
    const daemons = [this.#master, ...this.#workers].filter((daemon) => daemon !== undefined);
    this.#stopped ??= Promise.all(daemons.map((daemon) => daemon.kill()))
      .finally(() => this.#scratch.remove())
      .then(() => undefined);
    return this.#stopped;
  }

  #configWithoutMaster(): Config {
    return Object.fromEntries(Object.entries(this.#config).filter(([key]) => key !== 'master.address'));
  }

  #spawn(
    role: DaemonOptions['role'],
    last: DaemonProcess | undefined,
    config: Config,
    launch: Launch,
  ): DaemonProcess {
    if (this.#stopped) throw new ShoalError('CLOSED', 'the local cluster has been stopped');
    if (last?.running) throw new ShoalError('CONFLICT', `that ${role} is still running`);
    const { lifeline } = this.#scratch;
    return new DaemonProcess({
      ...this.#launch,
      ...launch,
      role,
      home: this.directory,
      lifeline,
      config: { ...config, ...launch.config },
    });
  }
}
