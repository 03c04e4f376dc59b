// A YARN cluster of real processes on the local file system. Nothing here needs vitest, so the benchmark uses it too.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import {
  closeSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { networkInterfaces, tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { waitFor } from '../../support/cluster-state.ts';
import { libraries, QUICK_START } from './libraries.ts';
import { APP_MASTER_MIB, type Conf, LOGGING, OPENS, siteFiles, TASK_MIB } from './site.ts';

const JAVA_HOME = process.env.JAVA_HOME ?? dirname(dirname(realpathSync('/usr/bin/java')));

export interface Program {
  readonly exited: Promise<number | null>;
  output(): string;
}

/** One node has room for just an application master, and the other for just tasks, so a test can lose either alone. */
export class Yarn {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'shoal-yarn-')));
  readonly jars: string;
  readonly #slots: number;
  readonly #children: ChildProcess[] = [];
  #taskNode: { process: ChildProcess; folder: string } | undefined;

  private constructor(jars: string, slots: number) {
    this.jars = jars;
    this.#slots = slots;
  }

  /** `slots` is how many tasks run at once. */
  static async start(
    version: string,
    { slots = 4, conf = {} }: { slots?: number; conf?: Conf } = {},
  ): Promise<Yarn> {
    if (Object.keys(networkInterfaces()).some((name) => name !== 'lo'))
      throw new Error('YARN runs any command for anyone, so start it where there is no network but loopback');
    const yarn = new Yarn(await libraries('hadoop', version), slots);
    mkdirSync(join(yarn.folder, 'conf'));
    for (const [name, text] of Object.entries({
      ...siteFiles(yarn.folder, yarn.jars, conf),
      'log4j.properties': LOGGING,
    }))
      writeFileSync(join(yarn.folder, 'conf', name), text);
    yarn.#java('org.apache.hadoop.yarn.server.resourcemanager.ResourceManager', []);
    yarn.#startNode(APP_MASTER_MIB);
    yarn.startTaskNode();
    try {
      await waitFor(
        'YARN',
        () => {
          if (yarn.#children.some(({ exitCode }) => exitCode !== null))
            throw new Error('a daemon of YARN has exited');
          return yarn.nodes('RUNNING').then((count) => count < 2 && 'a node is missing', String);
        },
        180_000,
      );
    } catch (error) {
      console.error(yarn.logs(/daemon-\d+\.log$/).match(/ (ERROR|FATAL) .*\n.*/g));
      await yarn.stop();
      throw error;
    }
    return yarn;
  }

  async nodes(state: 'RUNNING' | 'LOST'): Promise<number> {
    const response = await fetch(`http://127.0.0.1:8088/ws/v1/cluster/nodes?states=${state}`, {
      headers: { accept: 'application/json' },
      signal: AbortSignal.timeout(30_000),
    });
    const { nodes } = (await response.json()) as { nodes: { node?: unknown } | null };
    return [nodes?.node ?? []].flat().length;
  }

  startTaskNode(): void {
    this.#taskNode = this.#startNode(this.#slots * TASK_MIB);
  }

  /** The node goes as a machine would: with its containers and its disk. */
  killTaskNode(): void {
    this.#taskNode!.process.kill('SIGKILL');
    killWorkingIn(this.#taskNode!.folder);
    rmSync(join(this.#taskNode!.folder, 'local'), { recursive: true, force: true, maxRetries: 3 });
  }

  killAppMaster(): void {
    killWorkingIn(join(this.folder, 'node-1'));
  }

  /** Does what `hadoop` would, with more jars ahead of its own if need be. */
  run(main: string, args: readonly string[], jars: readonly string[] = [], flags: string[] = []): Program {
    const log = this.#logOf(this.#children.length);
    const exited = once(this.#java(main, args, flags, jars), 'exit').then(([code]) => code as number | null);
    return { exited, output: () => readFileSync(log, 'utf8') };
  }

  /** The text of the cluster's files whose paths match. */
  logs(pattern: RegExp): string {
    const folders = readdirSync(this.folder).flatMap((name) =>
      name.startsWith('node-') ? join(name, 'logs') : name === 'history' ? name : [],
    );
    return [...readdirSync(this.folder), ...folders.flatMap((folder) => filesUnder(this.folder, folder))]
      .filter((path) => pattern.test(path))
      .map((path) => `==> ${path}\n${readFileSync(join(this.folder, path), 'utf8')}`)
      .join('\n');
  }

  async stop(): Promise<void> {
    const running = this.#children.filter((child) => child.exitCode === null && child.signalCode === null);
    await Promise.all(running.map((child) => (child.kill('SIGKILL'), once(child, 'exit'))));
    killWorkingIn(this.folder);
    if (!process.env.SHOAL_KEEP_YARN) rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }

  #startNode(memoryMib: number): { process: ChildProcess; folder: string } {
    const folder = join(this.folder, `node-${this.#children.length}`);
    const properties = [`-Dnode.folder=${folder}`, `-Dnode.memory=${memoryMib}`];
    return {
      process: this.#java('org.apache.hadoop.yarn.server.nodemanager.NodeManager', [], properties),
      folder,
    };
  }

  #java(
    main: string,
    args: readonly string[],
    properties: string[] = [],
    jars: readonly string[] = [],
  ): ChildProcess {
    const classPath = [join(this.folder, 'conf'), ...jars, `${this.jars}/*`].join(':');
    const flags = [...QUICK_START.split(' '), OPENS, '-Xmx1g', ...properties, '-cp', classPath];
    const log = openSync(this.#logOf(this.#children.length), 'w');
    const env = { PATH: process.env.PATH, JAVA_HOME, HADOOP_HOME: this.folder };
    const child = spawn(join(JAVA_HOME, 'bin/java'), [...flags, main, ...args], {
      cwd: this.folder,
      env,
      stdio: ['ignore', log, log],
    });
    closeSync(log);
    this.#children.push(child);
    return child;
  }

  #logOf(child: number): string {
    return join(this.folder, `daemon-${child}.log`);
  }
}

function filesUnder(root: string, folder: string): string[] {
  if (!existsSync(join(root, folder))) return [];
  return readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) =>
    entry.isDirectory() ? filesUnder(root, join(folder, entry.name)) : join(folder, entry.name),
  );
}

/** Containers outlive their node's process. Each works in a folder of this cluster's, as nothing else does. */
function killWorkingIn(folder: string): void {
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    try {
      const cwd = readlinkSync(`/proc/${pid}/cwd`);
      if (cwd.startsWith(`${folder}/`) && cwd.includes('/container_')) process.kill(Number(pid), 'SIGKILL');
    } catch {
      // It has ended, or is someone else's.
    }
  }
}
