import { execFileSync, spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { resolve as resolvePath } from 'node:path';
import { onTestFinished } from 'vitest';
import { ROOT, cleanEnvironment } from '../support/command.ts';

export interface Outcome {
  readonly code: number | null;
  readonly signal: NodeJS.Signals | null;
  /** As Latin-1, which keeps every byte. */
  readonly stdout: string;
  readonly stderr: string;
}

export interface Job {
  readonly child: ChildProcessWithoutNullStreams;
  readonly ended: Promise<Outcome>;
  /** Signals the job and its tasks, as a terminal does. */
  signalGroup(signal: NodeJS.Signals): void;
}

export interface JobOptions {
  readonly cwd: string;
  readonly env?: Record<string, string>;
}

/** Starts a script, whose path may be relative to the repository, in a process group that ends with the current test. */
export function startJob(script: string, args: readonly string[], { cwd, env }: JobOptions): Job {
  const child = spawn(process.execPath, [resolvePath(ROOT, script), ...args], {
    cwd,
    env: { ...cleanEnvironment(), ...env },
    detached: true,
  });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('latin1').on('data', (text: string) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
  const ended = new Promise<Outcome>((resolve) => {
    child.on('close', (code, signal) => resolve({ code, signal, ...output }));
  });
  const signalGroup = (signal: NodeJS.Signals): void => {
    if (child.pid && child.exitCode === null && child.signalCode === null) process.kill(-child.pid, signal);
  };
  onTestFinished(async () => {
    signalGroup('SIGKILL');
    await ended;
  });
  return { child, ended, signalGroup };
}

/** The descendants of a process whose command lines have this text. */
export function descendantsOf(pid: number, text: string): number[] {
  const children = readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8')
    .split(' ')
    .filter(Boolean)
    .map(Number);
  const matches = (child: number): boolean => readFileSync(`/proc/${child}/cmdline`, 'utf8').includes(text);
  return children.flatMap((child) => (matches(child) ? [child] : descendantsOf(child, text)));
}

/** A named pipe holds a job at a known point: opening either end waits for the other. */
export function makePipe(path: string): void {
  execFileSync('mkfifo', [path]);
}
