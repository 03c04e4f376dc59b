import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface Outcome {
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface RunOptions {
  readonly cwd?: string;
  readonly env?: Record<string, string>;
  readonly input?: string;
  readonly timeoutMs?: number;
}

/** The environment without the developer's own settings, or what the calling npm passes to its scripts. */
export function cleanEnvironment(): Record<string, string | undefined> {
  const own =
    /^(RSS_|WORKER_INSTANCE$|INIT_CWD$|npm_(package|lifecycle|command|execpath|config_local_prefix))/;
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !own.test(name)));
}

/** Runs a program to its end. One that is not installed is an error. */
export async function run(program: string, args: string[], options: RunOptions = {}): Promise<Outcome> {
  const { cwd, env, input, timeoutMs = 50_000 } = options;
  const child = spawn(program, args, {
    cwd,
    env: { ...cleanEnvironment(), ...env },
    signal: AbortSignal.timeout(timeoutMs),
    killSignal: 'SIGKILL',
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text: string) => (output[name] += text));
  }
  child.stdin.end(input);
  const [code] = (await once(child, 'close')) as [number | null];
  return { code, ...output };
}

export interface Background {
  readonly pid: number;
  /** Resolves with its exit code. */
  readonly exited: Promise<unknown>;
  output(): string;
}

/** Runs a program until the test ends. If that fails, what it printed is shown. */
export function background(program: string, args: string[], { cwd, env }: RunOptions = {}): Background {
  const child = spawn(program, args, {
    cwd,
    env: { ...cleanEnvironment(), ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text: string) => (output += text));
  const exited = once(child, 'exit').then(([code]: unknown[]) => code);
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(output.slice(-4000));
    child.kill('SIGKILL');
    await exited;
  });
  return { pid: child.pid!, exited, output: () => output };
}

/** Runs `shoal` in `home`, which also keeps it from the checkout's own conf/ and data/. */
export function shoal(home: string, args: string[], env: Record<string, string> = {}): Promise<Outcome> {
  return run(process.execPath, [join(ROOT, 'bin', 'shoal'), ...args], {
    cwd: home,
    env: { RSS_HOME: home, ...env },
  });
}

/** A loopback port that accepts connections and says nothing, until `release` or the end of the test. */
export async function holdPort(): Promise<{ port: number; release: () => void }> {
  const server = createServer((socket) => socket.unref().on('error', () => socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const release = (): void => void server.close();
  onTestFinished(release);
  return { port: (server.address() as AddressInfo).port, release };
}

/** A zombie counts as gone: in a container, nothing may ever reap it. */
export function isAlive(pid: number): boolean {
  try {
    if (process.platform === 'linux') return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}
