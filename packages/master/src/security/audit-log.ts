import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { messageOf, ShoalError } from '#common/errors';

/** So that one who may do nothing cannot fill the disk. */
const REFUSAL_MS = 1000;
const MAX_REQUEST_CHARACTERS = 4096;

export interface AuditEntry {
  readonly user: string;
  readonly action: string;
  readonly request: object;
  /** An allowed action is recorded before it is tried, and again only if it fails. */
  readonly outcome: 'allowed' | 'refused' | 'failed';
  readonly reason?: string;
}

export type Audit = (entry: AuditEntry) => void;

/** Appends JSON lines. The file is opened for each, so it can be rotated by renaming. */
export function auditLog(file: string, log: Logger): Audit {
  const refusedLately = new LRUCache<string, true>({ max: 1024, ttl: REFUSAL_MS });
  return (entry) => {
    const refused = entry.outcome === 'refused';
    const kind = JSON.stringify([entry.user, entry.action, entry.outcome]);
    if (refused && refusedLately.has(kind)) return;
    const request = JSON.stringify(entry.request);
    const record =
      request.length > MAX_REQUEST_CHARACTERS ? { ...entry, request: 'too long to record' } : entry;
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      const line = `${JSON.stringify({ time: new Date(), ...record })}\n`;
      appendFileSync(file, line, { mode: 0o600, flush: !refused });
    } catch (error) {
      const problem = `cannot write the audit log (rss.audit.file): ${messageOf(error)}`;
      log.error(problem);
      if (entry.outcome === 'allowed') throw new ShoalError('INTERNAL', `nothing was done: ${problem}`);
    }
    if (refused) refusedLately.set(kind, true);
    log.info({ audit: record }, `${entry.action} ${entry.outcome}`);
  };
}
