import { readdirSync, readFileSync } from 'node:fs';
import { hasCode } from '#common/errors';

const TICKS_PER_SECOND = 100;

/** The user and system time of every process in these groups, and of the children that they have waited for. */
export function cpuSeconds(groups: readonly number[]): number {
  let ticks = 0;
  for (const pid of readdirSync('/proc').filter((name) => /^\d+$/.test(name))) {
    const fields = statFields(pid);
    if (!groups.includes(Number(fields[2]))) continue;
    for (const time of fields.slice(11, 15)) ticks += Number(time);
  }
  return ticks / TICKS_PER_SECOND;
}

/** The fields that follow the command's name, or none if the process has gone. */
function statFields(pid: string): string[] {
  try {
    const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
    return stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ESRCH')) return [];
    throw error;
  }
}
