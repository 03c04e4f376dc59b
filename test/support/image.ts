// Builds and runs docker/Dockerfile with no Docker engine. This machine's /usr stands in for the base image.
import { cpSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { expect } from 'vitest';
import { background, type Background, type Outcome, ROOT, run } from './command.ts';
import type { Namespace } from './namespaces.ts';

const ENTER = `
  root=$1 node=$2 user=$3; shift 3
  mount --bind -o ro /usr "$root/usr"; mount --bind -o ro "$node" "$root/node"
  mount --rbind /dev "$root/dev"; mount -t proc proc "$root/proc"; mount -t tmpfs tmp "$root/tmp"
  while [ "$1" != -- ]; do mkdir -p "$root$2"; mount --bind -o "$3" "$1" "$root$2"; shift 3; done; shift
  # A change of user forgets that the process is to die with its parent.
  exec chroot "$root" setpriv --reuid="$user" --regid="$user" --clear-groups --pdeathsig=KILL env -i "$@"`;

export interface Container {
  readonly network?: Namespace;
  readonly env?: Record<string, string>;
  readonly mounts?: readonly { source: string; target: string; readOnly?: boolean }[];
  readonly user?: string;
  /** The id of a running container's process 1, whose processes this one joins, as `docker exec` does. */
  readonly beside?: number;
}

export class Image {
  /** The last stage's files. */
  root = '';
  entrypoint: string[] = [];
  healthCheck: string[] = [];
  #user = '0:0';
  #workdir = '/';
  #env: Record<string, string> = { PATH: '/node:/usr/sbin:/usr/bin' };

  static async build(folder: string): Promise<Image> {
    const image = new Image();
    const stages = new Map<string, string>();
    for (const line of readFileSync(join(ROOT, 'docker', 'Dockerfile'), 'utf8').split('\n')) {
      const [, verb, rest = ''] = /^([A-Z]+) (.*)$/.exec(line) ?? [];
      const words = rest.split(' ');
      if (verb === 'FROM') stages.set(words[2] ?? '', image.#begin(join(folder, `stage-${stages.size}`)));
      else if (verb === 'WORKDIR') mkdirSync(image.root + (image.#workdir = rest), { recursive: true });
      else if (verb === 'COPY') image.#copy(words, stages);
      else if (verb === 'RUN') await image.#step(rest);
      else if (verb === 'ENV') for (const word of words) image.#setVariable(word);
      else if (verb === 'USER') image.#user = rest;
      else if (verb === 'ENTRYPOINT') image.entrypoint = JSON.parse(rest) as string[];
      else if (verb === 'HEALTHCHECK') image.healthCheck = JSON.parse(rest.split('CMD')[1]!) as string[];
      else expect(['EXPOSE', 'CMD', undefined]).toContain(verb);
    }
    return image;
  }

  /** What names resolve to, in every container. No other name does. */
  setHosts(hosts: Record<string, string>): void {
    const lines = Object.entries({ localhost: '127.0.0.1', ...hosts }).map(
      ([name, address]) => `${address} ${name}\n`,
    );
    writeFileSync(join(this.root, 'etc', 'hosts'), lines.join(''));
  }

  run(container: Container, command: string[]): Promise<Outcome> {
    const [program, ...args] = this.#wrap(container, command);
    return run(program!, args, { timeoutMs: 120_000 });
  }

  /** `first` gives the id, outside the container, of its process 1. */
  start(container: Container, command: string[]): Background & { first: () => number } {
    const [program, ...args] = this.#wrap(container, command);
    const started = background(program!, args);
    return {
      ...started,
      first: () => parseInt(readFileSync(`/proc/${started.pid}/task/${started.pid}/children`, 'utf8')),
    };
  }

  #begin(root: string): string {
    [this.root, this.#workdir] = [root, '/'];
    for (const name of ['usr', 'node', 'dev', 'proc', 'tmp', 'etc'])
      mkdirSync(join(root, name), { recursive: true });
    for (const name of ['bin', 'lib', 'lib64']) symlinkSync(`usr/${name}`, join(root, name));
    writeFileSync(join(root, 'etc', 'nsswitch.conf'), 'hosts: files\n');
    return root;
  }

  #copy(words: string[], stages: Map<string, string>): void {
    const stage = /^--from=(.*)/.exec(words[0]!)?.[1];
    const target = words.at(-1)!;
    for (const source of words.slice(stage ? 1 : 0, -1)) {
      const to = resolve(this.#workdir, target, target.endsWith('/') ? source : '.');
      cpSync(join(stage ? stages.get(stage)! : ROOT, source), this.root + to, {
        recursive: true,
        verbatimSymlinks: true,
      });
    }
  }

  /** npm needs this machine's settings and cache, and etcd is installed here already. */
  async #step(command: string): Promise<void> {
    if (command.startsWith('apt-get')) return;
    const options = {
      cwd: this.root + this.#workdir,
      env: { npm_config_prefer_offline: 'true' },
      timeoutMs: 500_000,
    };
    const outcome = await (command.startsWith('npm')
      ? run('sh', ['-c', command], options)
      : this.run({}, ['sh', '-c', command]));
    expect(outcome, command).toMatchObject({ code: 0 });
  }

  #setVariable(assignment: string): void {
    const [name = '', value = ''] = assignment.split('=');
    this.#env[name] = value.replace('$PATH', this.#env.PATH!);
  }

  #wrap({ network, env, mounts = [], user = this.#user, beside }: Container, command: string[]): string[] {
    return [
      ...(network?.wrapper ?? ['unshare', '--net']),
      ...(beside
        ? ['nsenter', `--pid=/proc/${beside}/ns/pid`, 'unshare']
        : ['unshare', '--pid', '--fork', '--kill-child']),
      ...['--mount', 'sh', '-ec', ENTER, 'sh'],
      ...[this.root, dirname(realpathSync(process.execPath)), user.split(':')[0]!],
      ...mounts.flatMap(({ source, target, readOnly }) => [source, target, readOnly ? 'ro' : 'rw']),
      ...['--', `--chdir=${this.#workdir}`],
      ...Object.entries({ ...this.#env, ...env }).map(([name, value]) => `${name}=${value}`),
      ...command,
    ];
  }
}
