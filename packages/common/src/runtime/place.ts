import { readFileSync } from 'node:fs';
import type { Settings } from '../settings/keys.ts';

/** Where a process is. An empty field is unknown, and matches nothing. */
export interface Place {
  readonly hostId: string;
  readonly rack: string;
}

/** Containers on one machine share its boot id, though not its name or its addresses. */
export function ownPlace(settings: Settings): Place {
  return { hostId: settings['host.id'] ?? bootId(), rack: settings['worker.rack'] ?? '' };
}

let known: string | undefined;

function bootId(): string {
  try {
    return (known ??= readFileSync('/proc/sys/kernel/random/boot_id', 'ascii').trim());
  } catch {
    return (known = '');
  }
}

/** 0 on one host, 1 in one rack, and else 2. */
export function distance(a: Place, b: Place): number {
  if (a.hostId !== '' && a.hostId === b.hostId) return 0;
  return a.rack !== '' && a.rack === b.rack ? 1 : 2;
}
