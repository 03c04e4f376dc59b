import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '#daemon/local/daemon-process';
import { waitFor } from '../../support/cluster-state.ts';
import { freePort } from '../../support/ports.ts';
import { CLUSTER_DEFAULTS } from './config.ts';
import type { Driver } from './driver.ts';
import { Jvm, type JvmOptions } from './jvm.ts';
import { Rest } from './rest.ts';

const RUNTIME = 'org.apache.flink.runtime';
const TASK_MANAGER = `${RUNTIME}.taskexecutor.TaskManagerRunner`;

/** Only TaskManagers heed `atFullSpeed`. */
export interface ProcessOptions extends JvmOptions {
  readonly taskManagers?: number;
  /** A TaskManager's heap, of which Flink's default has about 512. */
  readonly heapMib?: number;
  /** Adds a ZooKeeper, so that a new JobManager takes the jobs over. */
  readonly highlyAvailable?: boolean;
}

/** A standalone session cluster, of one JobManager and some TaskManagers. */
export class Processes extends Rest {
  readonly taskManagers: Jvm[] = [];
  readonly folder: string;
  jobManager!: Jvm;
  readonly #all: Jvm[] = [];
  readonly #classPath: string;
  readonly #options: ProcessOptions;

  private constructor(driver: Driver, port: number, options: ProcessOptions) {
    super(port);
    this.folder = mkdtempSync(join(driver.folder, 'cluster-'));
    this.#classPath = driver.installation.classPath;
    this.#options = { taskManagers: 2, heapMib: 512, ...options };
  }

  static async start(driver: Driver, config: Config, options: ProcessOptions = {}): Promise<Processes> {
    const cluster = new Processes(driver, await freePort(), options);
    try {
      await cluster.#launch(config);
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** What all of its processes have logged, dead ones too. */
  get log(): string {
    return this.#all.map(({ log }) => log).join('\n');
  }

  startJobManager(): void {
    const main = `${RUNTIME}.entrypoint.StandaloneSessionClusterEntrypoint`;
    this.jobManager = this.#spawn(
      ['-Xmx512m', '-XX:MaxDirectMemorySize=128m'],
      main,
      '--configDir',
      this.folder,
    );
  }

  /** Its direct memory is what Flink's scripts would allow: the network's, and the framework's. */
  startTaskManager(): void {
    const limits = [`-Xmx${this.#options.heapMib}m`, '-XX:MaxDirectMemorySize=256m'];
    this.taskManagers.push(this.#spawn(limits, TASK_MANAGER, '--configDir', this.folder));
  }

  /** Waits until the JobManager knows just the TaskManagers that are running. */
  ready(): Promise<void> {
    const obstacle = async (): Promise<string | false> => {
      if (!this.jobManager.running) throw new Error(`the JobManager has exited: ${this.jobManager.log}`);
      const known = await this.get<{ taskmanagers: number }>('/overview').catch(() => undefined);
      const running = this.taskManagers.filter((one) => one.running).length;
      return known?.taskmanagers !== running && `it has ${known?.taskmanagers}: ${this.log.slice(-2000)}`;
    };
    return waitFor('the TaskManagers', obstacle, 120_000);
  }

  async stop(): Promise<void> {
    await Promise.all(this.#all.map((one) => one.kill()));
  }

  async #launch(config: Config): Promise<void> {
    const all = {
      ...CLUSTER_DEFAULTS,
      'rest.port': this.port,
      'jobmanager.rpc.port': await freePort(),
      'heartbeat.interval': '500ms',
      'taskmanager.numberOfTaskSlots': 2,
      // Flink's scripts work these out, and a TaskManager does not start without them.
      'taskmanager.cpu.cores': 1,
      'taskmanager.memory.task.heap.size': '384m',
      'taskmanager.memory.task.off-heap.size': '0m',
      'taskmanager.memory.framework.heap.size': '128m',
      'taskmanager.memory.framework.off-heap.size': '128m',
      'taskmanager.memory.jvm-metaspace.size': '256m',
      'taskmanager.memory.jvm-overhead.min': '192m',
      'taskmanager.memory.jvm-overhead.max': '192m',
      ...(this.#options.highlyAvailable && (await this.#startZooKeeper())),
      ...config,
    };
    const lines = Object.entries(all).map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`);
    writeFileSync(join(this.folder, 'config.yaml'), lines.join(''));
    this.startJobManager();
    for (let count = 0; count < this.#options.taskManagers!; count++) this.startTaskManager();
    await this.ready();
  }

  async #startZooKeeper(): Promise<Config> {
    const [port, file] = [await freePort(), join(this.folder, 'zoo.cfg')];
    writeFileSync(file, `clientPort=${port}\ntickTime=500\ndataDir=${join(this.folder, 'zookeeper')}\n`);
    const flags = ['-Xmx128m', '-Dzookeeper.admin.enableServer=false'];
    this.#spawn(
      flags,
      `${RUNTIME}.zookeeper.FlinkZooKeeperQuorumPeer`,
      '--zkConfigFile',
      file,
      '--peerId',
      '1',
    );
    return {
      'high-availability.type': 'zookeeper',
      'high-availability.zookeeper.quorum': `127.0.0.1:${port}`,
      'high-availability.zookeeper.client.session-timeout': '10s',
      'high-availability.storageDir': `file://${join(this.folder, 'ha')}`,
    };
  }

  #spawn(flags: readonly string[], ...main: string[]): Jvm {
    const jvm = new Jvm(this.folder, [...flags, '-cp', this.#classPath, ...main], {
      logLevel: this.#options.logLevel,
      atFullSpeed: this.#options.atFullSpeed && main[0] === TASK_MANAGER,
    });
    this.#all.push(jvm);
    return jvm;
  }
}
