// What a process has used, from Linux's /proc. Elsewhere every figure is NaN, which a report shows as unknown.
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sum } from '#common/collections';
import { hasCode } from '#common/errors';
import { KIB } from '#common/protocol/limits';

/** Linux reports times in these to every program, whatever its own tick. */
const TICKS_PER_SECOND = 100;
const isLinux = process.platform === 'linux';

function read(pid: number, file: string): string {
  return isLinux ? readFileSync(`/proc/${pid}/${file}`, 'utf8') : '';
}

/** The fields of `stat` that follow the command's name. A process that has gone has none. */
function statOf(pid: number, file = 'stat'): string[] {
  try {
    return read(pid, file).replace(/.*\) /s, '').split(' ');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return [];
    throw error;
  }
}

/** Adds up the user and system time of processes, and of the children that they have waited for. */
export function cpuSeconds(pids: readonly number[]): number {
  return isLinux ? sum(pids, (pid) => sum(statOf(pid).slice(11, 15), Number)) / TICKS_PER_SECOND : NaN;
}

/** Gives the user and system time of each of these processes' threads, by its id. */
export function threadSeconds(pids: readonly number[]): Map<number, number> {
  const threads = pids.flatMap((pid) =>
    (isLinux ? readdirSync(`/proc/${pid}/task`) : []).map((id) => [pid, id] as const),
  );
  return new Map(
    threads.map(([pid, id]) => [
      Number(id),
      sum(statOf(pid, `task/${id}/stat`).slice(11, 13), Number) / TICKS_PER_SECOND,
    ]),
  );
}

export function processesInGroup(group: number): number[] {
  return readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid > 0 && Number(statOf(pid)[2]) === group);
}

/** Adds up the files directly in a folder, which may come and go. */
export function bytesIn(folder: string): number {
  return sum(
    readdirSync(folder),
    (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0,
  );
}

export function residentBytes(pid: number, kind: 'now' | 'peak'): number {
  return (
    Number(
      new RegExp(`^${kind === 'now' ? 'VmRSS' : 'VmHWM'}:\\s*(\\d+)`, 'm').exec(read(pid, 'status'))?.[1],
    ) * KIB
  );
}

export function resetPeak(pid: number): void {
  if (isLinux) writeFileSync(`/proc/${pid}/clear_refs`, '5');
}

/** Counts what passes `read` and `write`, which includes the process's sockets. */
export function transferredBytes(pid: number): number {
  const [, received, sent] = /^rchar: (\d+)\nwchar: (\d+)/.exec(read(pid, 'io')) ?? [];
  return Number(received) + Number(sent);
}
