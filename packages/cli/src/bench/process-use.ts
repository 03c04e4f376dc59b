// What a process has used, from Linux's /proc. Elsewhere every figure is NaN, which a report shows as unknown.
import { readFileSync, writeFileSync } from 'node:fs';
import { sum } from '#common/collections';
import { KIB } from '#common/protocol/limits';

/** Linux reports times in these to every program, whatever its own tick. */
const TICKS_PER_SECOND = 100;
const isLinux = process.platform === 'linux';

function read(pid: number, file: string): string {
  return isLinux ? readFileSync(`/proc/${pid}/${file}`, 'utf8') : '';
}

export function cpuSeconds(pids: readonly number[]): number {
  return sum(pids, (pid) => {
    const fields = read(pid, 'stat').replace(/.*\) /s, '').split(' ');
    return (Number(fields[11]) + Number(fields[12])) / TICKS_PER_SECOND;
  });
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

/** By `read` and `write`, so with what passes its sockets. */
export function transferredBytes(pid: number): number {
  const [, received, sent] = /^rchar: (\d+)\nwchar: (\d+)/.exec(read(pid, 'io')) ?? [];
  return Number(received) + Number(sent);
}
