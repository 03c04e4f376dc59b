// Nothing here needs vitest, so the chaos runner and the benchmark use it too.
import { readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type Config, DaemonProcess } from '#daemon/local/daemon-process';
import type { Launch } from '#daemon/local/process-cluster';
import { ScratchDirectories } from '#daemon/local/scratch-directories';
import { type Cluster, roleOf, waitFor } from './cluster-state.ts';
import type { Namespace } from './namespaces.ts';

export const SERVICE = 'test';
export const MASTER_PORT = 9097;

export interface GroupOptions {
  readonly masters?: number;
  readonly workers?: number;
  /** For every daemon. Keys are given without `rss.`. */
  readonly config?: Config;
  /** For the masters. */
  readonly env?: Launch['env'];
  /** One for each master, in place of a loopback address. */
  readonly namespaces?: readonly Namespace[];
}

let hostsTaken = 0;

/** A loopback address that no other test has, so that fixed ports are free on it. */
export function privateHost(): string {
  return `127.${1 + ((process.pid >> 8) % 250)}.${process.pid & 255}.${2 + (hostsTaken++ % 250)}`;
}

/** The settings that all masters on these hosts share. */
export function groupConfig(hosts: readonly string[]): Config {
  return {
    'ha.enable': true,
    'ha.service.id': SERVICE,
    [`ha.nodes.${SERVICE}`]: hosts.map((_, index) => `n${index}`).join(),
    ...Object.fromEntries(hosts.map((host, index) => [`ha.address.${SERVICE}.n${index}`, host])),
  };
}

/** The etcd that a master's process runs. */
export function etcdPidOf(master: number): number | undefined {
  const [child] = readFileSync(`/proc/${master}/task/${master}/children`, 'utf8').split(' ');
  return child ? Number(child) : undefined;
}

/** A group of masters, each on an address of its own, and workers that are told of only one. */
export class GroupCluster implements Cluster {
  readonly hosts: readonly string[];
  /** The latest process of each, running or not. */
  readonly masters: DaemonProcess[] = [];
  readonly workers: DaemonProcess[] = [];
  readonly #options: GroupOptions;
  readonly #scratch: ScratchDirectories;

  private constructor(options: GroupOptions, scratch: ScratchDirectories) {
    this.#options = options;
    this.#scratch = scratch;
    this.hosts =
      options.namespaces?.map(({ address }) => address) ??
      Array.from({ length: options.masters ?? 3 }, privateHost);
  }

  /** With nothing started. */
  static async prepare(options: GroupOptions = {}): Promise<GroupCluster> {
    return new GroupCluster(options, await ScratchDirectories.create([tmpdir()]));
  }

  get directory(): string {
    return this.#scratch.paths[0]!;
  }

  /** All the masters, as a client's setting. */
  get address(): string {
    return this.hosts.map((_, index) => this.addressOf(index)).join();
  }

  addressOf(index: number): string {
    return `${this.hosts[index]}:${MASTER_PORT}`;
  }

  homeOf(index: number): string {
    return join(this.directory, `master-${index}`);
  }

  workerDirectories(index: number): string[] {
    return [join(this.directory, `worker-${index}`)];
  }

  async start(): Promise<void> {
    await Promise.all(this.hosts.map((_, index) => this.startMaster(index)));
    await this.settled();
    await Promise.all(Array.from({ length: this.#options.workers ?? 2 }, (_, at) => this.startWorker(at)));
  }

  /** `group` replaces the settings that make it one of this group. */
  async startMaster(
    index: number,
    group: Config = this.#groupConfig(index),
    executable?: string,
  ): Promise<DaemonProcess> {
    const config = { 'master.prometheus.metric.port': 0, ...group };
    const wrapper = this.#options.namespaces?.[index]!.wrapper;
    const launch = { config, wrapper, executable, env: this.#options.env };
    const master = (this.masters[index] = this.#spawn('master', this.homeOf(index), launch));
    await master.ready();
    return master;
  }

  async startWorker(index = this.workers.length, launch: Launch = {}): Promise<DaemonProcess> {
    const config = {
      'worker.prometheus.metric.port': 0,
      'master.address': this.addressOf(this.masters.findLastIndex((master) => master?.running)),
      'worker.base.dirs': this.workerDirectories(index).join(),
      ...launch.config,
    };
    const worker = (this.workers[index] = this.#spawn('worker', this.directory, { ...launch, config }));
    await worker.ready();
    return worker;
  }

  /** Waits until one running master leads and the others follow, and gives its index. */
  async settled(except?: number): Promise<number> {
    let roles: (string | undefined)[] = [];
    await waitFor('a leader', async () => {
      const asked = (master: DaemonProcess, index: number): Promise<string | undefined> =>
        master.running && index !== except ? roleOf(master) : Promise.resolve(undefined);
      roles = await Promise.all(this.masters.map(asked));
      const leaders = roles.filter((role) => role === 'leader').length;
      return (leaders !== 1 || roles.includes('waiting')) && `the roles are ${roles.join()}`;
    });
    return roles.indexOf('leader');
  }

  async leader(): Promise<DaemonProcess> {
    return this.masters[await this.settled()]!;
  }

  async stop(): Promise<void> {
    await Promise.all([...this.masters, ...this.workers].filter(Boolean).map((daemon) => daemon.kill()));
    await this.#scratch.remove();
  }

  #groupConfig(index: number): Config {
    if (!this.#options.config?.['ha.etcd.endpoints'])
      return { ...groupConfig(this.hosts), 'ha.node.id': `n${index}` };
    return { 'master.host': this.hosts[index]! };
  }

  #spawn(role: 'master' | 'worker', home: string, launch: Launch): DaemonProcess {
    const { config, namespaces } = this.#options;
    const open: Config = namespaces ? { 'auth.enabled': false } : {};
    const { lifeline } = this.#scratch;
    return new DaemonProcess({
      ...launch,
      role,
      home,
      lifeline,
      config: { ...open, ...config, ...launch.config },
    });
  }
}
