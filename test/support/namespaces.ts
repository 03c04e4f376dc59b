import { type ChildProcessByStdio, execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { networkInterfaces } from 'node:os';
import type { Readable, Writable } from 'node:stream';

/** A network namespace with no name. It lasts while a process is in it, so none outlives this one. */
export class Namespace {
  readonly address: string;
  readonly #holder: ChildProcessByStdio<Writable, Readable, null>;

  private constructor(address: string) {
    this.address = address;
    this.#holder = spawn('unshare', ['--net', 'sh', '-c', 'echo; read -r _'], {
      stdio: ['pipe', 'pipe', 'inherit'],
      detached: true,
    });
  }

  static async create(address: string): Promise<Namespace> {
    const namespace = new Namespace(address);
    const { stdout } = namespace.#holder;
    await once(namespace.#holder, 'spawn');
    await once(stdout, 'readable');
    // Without this proof, a rule meant for the namespace could land on the machine.
    if (stdout.read() === null) throw new Error('cannot create a network namespace: it needs root');
    return namespace;
  }

  get pid(): number {
    return this.#holder.pid!;
  }

  /** Put before a command, it runs that command in this namespace. */
  get wrapper(): string[] {
    return ['nsenter', `--net=/proc/${this.pid}/ns/net`];
  }

  ip(...commands: string[]): void {
    this.#run(['ip', '-batch', '-'], commands);
  }

  /** Silently drops every packet to and from these addresses, or all others. */
  cutOff(peers?: readonly string[]): void {
    const set = peers ? `{ ${peers.join(', ')} }` : `!= ${this.address}`;
    this.#run(
      ['nft', '-f', '-'],
      [
        'table ip cut {',
        `chain inward { type filter hook input priority 0; ip saddr ${set} drop; }`,
        // After routing, where a drop is not reported to the sender.
        `chain outward { type filter hook postrouting priority 0; ip daddr ${set} drop; }`,
        '}',
      ],
    );
  }

  reconnect(): void {
    this.#run(['nft', '-f', '-'], ['delete table ip cut']);
  }

  remove(): void {
    this.#holder.stdin.destroy();
    this.#holder.stdout.destroy();
  }

  #run(command: string[], lines: string[]): void {
    const [program, ...args] = [...this.wrapper, ...command];
    execFileSync(program!, args, { input: `${lines.join('\n')}\n` });
  }
}

/** This process and some namespaces, joined by a bridge that is in a namespace too. It needs root. */
export class BridgedNetwork {
  /** This process's address. */
  readonly address: string;
  readonly nodes: Namespace[] = [];
  /** In 198.18.0.0/15, which is set aside for tests. The process id keeps concurrent runs apart. */
  readonly #subnet = `198.${18 + ((process.pid >> 8) & 1)}.${process.pid & 255}`;
  readonly #link = `shoal${process.pid}`;
  #hub: Namespace | undefined;
  #linked = false;

  private constructor() {
    this.address = `${this.#subnet}.1`;
  }

  static async create(nodes: number): Promise<BridgedNetwork> {
    const network = new BridgedNetwork();
    try {
      await network.#build(nodes);
      return network;
    } catch (error) {
      network.remove();
      throw error;
    }
  }

  remove(): void {
    // The kernel would do it, but later, and the next network may want the name.
    if (this.#linked) ip('link', 'delete', this.#link);
    this.#linked = false;
    for (const namespace of [this.#hub, ...this.nodes]) namespace?.remove();
  }

  async #build(nodes: number): Promise<void> {
    if (ip('route', 'show', 'root', `${this.#subnet}.0/24`))
      throw new Error(`${this.#subnet}.0/24 is in use`);
    const hub = (this.#hub = await Namespace.create(''));
    ip('link', 'add', this.#link, 'type', 'veth', 'peer', 'name', 'uplink', 'netns', String(hub.pid));
    this.#linked = true;
    ip('address', 'add', `${this.address}/24`, 'dev', this.#link);
    ip('link', 'set', this.#link, 'up');
    hub.ip('link add hub type bridge', 'link set hub up', 'link set uplink master hub up');
    for (let index = 0; index < nodes; index++) {
      const node = await Namespace.create(`${this.#subnet}.${10 + index}`);
      this.nodes.push(node);
      hub.ip(
        `link add port${index} type veth peer name eth0 netns ${node.pid}`,
        `link set port${index} master hub up`,
      );
      node.ip(`address add ${node.address}/24 dev eth0`, 'link set eth0 up', 'link set lo up');
    }
  }
}

function ip(...args: string[]): string {
  return execFileSync('ip', args, { encoding: 'utf8' });
}

/** Says whether this process can reach only itself. */
export function hasLoopbackOnly(): boolean {
  return Object.keys(networkInterfaces()).every((name) => name === 'lo');
}

/** Runs this process's command line again where it can reach only itself. */
export function rerunOnLoopbackOnly(variables: NodeJS.ProcessEnv = {}): void {
  runNodeOnLoopbackOnly([...process.execArgv, ...process.argv.slice(1)], variables);
}

/** Runs Node where it can reach only itself, and takes over its exit code. */
export function runNodeOnLoopbackOnly(nodeArgs: readonly string[], variables: NodeJS.ProcessEnv = {}): void {
  const [program, ...args] = onLoopbackOnly([process.execPath, ...nodeArgs]);
  const env = { ...process.env, ...variables };
  const { status, error } = spawnSync(program!, args, { env, stdio: 'inherit' });
  if (error) throw error;
  process.exitCode = status ?? 1;
}

/** Wraps a command so that it can reach only itself, since engines look for other hosts on their own. */
export function onLoopbackOnly(command: readonly string[]): string[] {
  const asRoot = process.getuid?.() === 0 ? [] : ['--map-root-user'];
  return ['unshare', '--net', ...asRoot, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command];
}
