import { readFileSync } from 'node:fs';
import type { DaemonRole } from '#common/daemon';
import { messageOf, ShoalError } from '#common/errors';

export type Hosts = Record<DaemonRole, string[]>;

const HOST = /^(?:\w[\w.-]*@)?(?:\w[\w.-]*|[\da-f]*:[\da-f]*:[\da-f:.]*)$/i;

/** Reads the hosts under `[master]` and `[worker]`, one on each line. */
export function readHosts(file: string, warn: (message: string) => void): Hosts {
  const hosts: Hosts = { master: [], worker: [] };
  let section: string[] | undefined;
  for (const [index, raw] of textOf(file)
    .split(/\r\n?|\n/)
    .entries()) {
    const line = raw.replace(/#.*/, '').trim();
    const at = `${file}, line ${index + 1}`;
    const refuse = (problem: string): never => {
      throw new ShoalError('INVALID_CONFIG', `${at}: ${JSON.stringify(line)} ${problem}`);
    };
    const role = /^\[\s*(master|worker)s?\s*\]$/.exec(line.toLowerCase())?.[1];
    if (role) section = hosts[role as DaemonRole];
    else if (line === '') continue;
    else if (line.startsWith('['))
      refuse('is no section: expected [master] or [worker], and IPv6 with no brackets');
    else if (/^[^:]*:\d+$/.test(line))
      refuse("has a port: ssh's goes in RSS_SSH_OPTS, and Shoal's in the settings");
    else if (!HOST.test(line)) refuse('is no host: expected one HOST or USER@HOST on each line');
    else if (!section) refuse('stands before [master] or [worker]');
    else if (section.some((host) => host.toLowerCase() === line.toLowerCase()))
      warn(`${at}: ${line} is listed twice, and counts once (see WORKER_INSTANCE)`);
    else section.push(line);
  }
  if (hosts.master.length + hosts.worker.length === 0)
    throw new ShoalError(
      'INVALID_CONFIG',
      `${file} lists no host: add some, or remove it to use this machine`,
    );
  return hosts;
}

function textOf(file: string): string {
  try {
    const text = new TextDecoder().decode(readFileSync(file));
    if (text.includes('\0')) throw new Error('it is not UTF-8 text (save it as UTF-8, not UTF-16)');
    return text;
  } catch (cause) {
    throw new ShoalError('INVALID_CONFIG', `cannot read ${file}: ${messageOf(cause)}`, { cause });
  }
}
