import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { joinApplication } from '#client/application';
import type { ShuffleHandle } from '#client/index';
import { Session } from '#client/session/session';
import { Shared } from '#client/session/shared';
import { attachShuffle } from '#client/shuffle';
import { MasterClient } from '#common/control/master-client';
import type { Daemon } from '#common/daemon';
import { hasCode } from '#common/errors';
import type { Heartbeat } from '#common/protocol/messages';
import { directories } from '#common/settings/directories';
import type { Settings } from '#common/settings/keys';
import { defaultSettings } from '#common/settings/load';
import { createMaster, type Master } from '#master/master';
import { createWorker } from '#worker/worker';
import type { Bucket } from './world/bucket.ts';
import { ControlNetwork } from './world/control-network.ts';
import { DataNetwork } from './world/data-network.ts';
import { diskOf } from './world/disk.ts';
import { type Drive, Volume } from './world/volume.ts';
import { Wires } from './world/wires.ts';
import { Process, World } from './world/world.ts';

/** Only sizes differ from the defaults, so that a little data fills batches and pools. */
const SMALL = defaultSettings({
  'push.data.buffer.size': 1024,
  'worker.flush.buffer.size': 4096,
  'worker.flush.queue.capacity': 16,
  'worker.fetch.chunk.size': 8192,
  'worker.state.dir': '/state',
  'storage.remote.cache': 16_384,
});

/** Where a worker is. Workers with the same `hostId` fail together. */
export interface Site {
  readonly hostId?: string;
  readonly rack?: string;
  /** All its directories are on this one. */
  readonly drive?: Drive;
  /** Each directory has its options here, such as `:disktype=MEMORY`. */
  readonly options?: readonly string[];
}

export interface Machine {
  readonly host: string;
  readonly site: Site;
  /** Its system disk. */
  readonly system: Volume;
  readonly volumes: Volume[];
  process: Process;
  registry: Registry;
  /** Set while its worker runs. */
  daemon: Daemon | undefined;
}

/** The real master, workers and clients, on a simulated clock, network and disks. */
export class Cluster {
  readonly world: World;
  readonly settings: Settings;
  readonly wires: Wires;
  readonly data: DataNetwork;
  readonly control: ControlNetwork;
  readonly machines: Machine[] = [];
  /** The master's store. */
  readonly stored = new Map<string, Uint8Array>();
  /** How long a write to that store takes at most. */
  storeDelayMs = 2;
  readonly log: string[] = [];
  /** Daemons that start while there is one have the tier on. */
  bucket: Bucket | undefined;
  master!: Master;
  masterProcess!: Process;

  constructor(seed: number, settings: Partial<Settings> | ((world: World) => Partial<Settings>) = {}) {
    this.world = new World(seed);
    this.settings = { ...SMALL, ...(typeof settings === 'function' ? settings(this.world) : settings) };
    this.wires = new Wires(this.world);
    this.data = new DataNetwork(this.world, this.wires);
    this.control = new ControlNetwork(this.wires);
  }

  async start(workers: number | Site[], directories = 1) {
    await this.startMaster();
    const sites = typeof workers === 'number' ? Array<Site>(workers).fill({}) : workers;
    await Promise.all(sites.map((site) => this.addWorker(directories, site)));
  }

  async startMaster() {
    const process = (this.masterProcess = this.spawn('master'));
    const { stored, world } = this;
    const pause = () => process.sleep(this.storeDelayMs * world.dice.fraction());
    this.master = await createMaster(this.settings, {
      ...this.#environment(process),
      registry: new Registry(),
      remote: this.bucket?.of(process),
      store: {
        async *entries() {
          await pause();
          yield* [...stored].sort(([a], [b]) => (a < b ? -1 : 1));
        },
        async write(changes) {
          await pause();
          for (const { key, value } of changes) {
            if (value) stored.set(key, Buffer.from(value));
            else stored.delete(key);
          }
          await pause();
        },
        close: () => Promise.resolve(),
      },
    });
    this.control.master = { process, service: this.master };
  }

  async addWorker(directories = 1, site: Site = {}) {
    const host = `worker-${this.machines.length}`;
    const volumes = Array.from(
      { length: directories },
      (_, index) => new Volume(`/${host}/disk-${index}`, site.drive),
    );
    const system = new Volume('/');
    for (const path of [`/${host}`, ...volumes.map(({ base }) => base)])
      system.nodes.set(path, { ...system.get('/') });
    const machine = { host, site, system, volumes } as Machine;
    this.machines.push(machine);
    await this.startWorker(machine);
    return machine;
  }

  async startWorker(machine: Machine) {
    const process = (machine.process = this.spawn(machine.host));
    process.onExit.add(() => (machine.daemon = undefined));
    const listed = machine.volumes.map(({ base }, index) => base + (machine.site.options?.[index] ?? ''));
    const settings = { ...this.settings, 'worker.base.dirs': directories.parse(listed.join())! };
    try {
      const daemon = await createWorker(settings, {
        ...this.#environment(process),
        remote: this.bucket?.of(process),
        bindHost: machine.host,
        advertiseHost: machine.host,
        disk: diskOf(process, machine.system, machine.volumes),
        place: { hostId: machine.site.hostId ?? machine.host, rack: machine.site.rack ?? '' },
        registry: (machine.registry = new Registry()),
      });
      machine.daemon = daemon;
      void daemon.ended.then(() => this.stopWorker(machine));
      // Another fault may stop it before it has registered.
      const started = daemon.started.catch((error: unknown) => {
        if (!hasCode(error, 'CLOSED')) throw error;
      });
      await Promise.race([started, new Promise<void>((resolve) => process.onExit.add(resolve))]);
    } catch (error) {
      process.kill();
      throw error;
    }
  }

  /** As SIGTERM does, or SIGUSR2. */
  async drainWorker(machine: Machine, departure: 'STOPPING' | 'FOR_GOOD' = 'STOPPING') {
    const { daemon, process } = machine;
    const exited = new Promise<void>((resolve) => process.onExit.add(resolve));
    await Promise.race([daemon?.handOver!(departure, new AbortController().signal), exited]);
    if (process.alive) await Promise.race([this.stopWorker(machine), exited]);
  }

  /** As SIGINT does. */
  async stopWorker({ daemon, process }: Machine) {
    await daemon?.stop().catch((error) => this.note(`${process.host} stopped badly: ${error}`));
    process.kill();
  }

  client(host = 'client', settings: Partial<Settings> = {}) {
    const process = this.spawn(host);
    const environment = {
      ...this.#environment(process),
      warn: (text: string) => this.note(`${host} ${text}`),
    };
    const sessions = new Shared<Session>();
    const source = () =>
      sessions.acquire('', () => new Session({ ...this.settings, ...settings }, environment));
    return {
      process,
      connect: (options = {}) => joinApplication(source, { name: 'simulated', ...options }),
      open: (handle: ShuffleHandle) => attachShuffle(source, handle, {}),
      master: new MasterClient(environment.channel, { clock: process.clock, timeoutMs: 60_000 }),
    };
  }

  spawn(host: string) {
    const process = new Process(this.world, host);
    process.onExit.add(() => this.wires.closeAllOf(process));
    return process;
  }

  reports({ daemon }: Machine) {
    return (daemon?.status() as Heartbeat | undefined)?.stores ?? [];
  }

  /** Every worker that runs is registered, and every location has all its copies. */
  healed() {
    const { workers, locationsShort } = this.master.status();
    const active = workers.filter(({ state }) => state === 'active');
    const sound = active.every(({ stores }) => stores.every(({ health }) => health === 'healthy'));
    const running = this.machines.filter(({ daemon }) => daemon && !daemon.notReady());
    return locationsShort === 0 && sound && active.length === running.length;
  }

  note(text: string) {
    this.log.push(`${this.world.now.toFixed(1)} ${text}`);
  }

  #environment(process: Process) {
    const write = (...parts: unknown[]) => {
      const texts = parts.map((part) => (typeof part === 'string' ? part : JSON.stringify(part, withStacks)));
      if (process.alive) this.note(`${process.host} ${texts.reverse().join(' ')}`);
    };
    return {
      clock: process.clock,
      random: this.world.dice,
      network: this.data.of(process),
      channel: this.control.channelOf(process),
      log: {
        debug: () => undefined,
        info: write,
        warn: write,
        error: write,
        child() {
          return this;
        },
      } as unknown as Logger,
    };
  }
}

function withStacks(_: string, value: unknown) {
  return value instanceof Error ? value.stack : value;
}
