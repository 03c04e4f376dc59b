import { appendFileSync, mkdirSync, statSync, truncateSync } from 'node:fs';
import { dirname } from 'node:path';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { messageOf, ShoalError } from '#common/errors';
import { isOutOfSpace, type SpareSpace } from '../store/spare-space.ts';

/** Like refusals are recorded once in this time, so that a caller who may do nothing cannot fill the disk. */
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

export type AuditLog = (entry: AuditEntry) => void;

/** Appends JSON lines. The file is opened for each, so it can be rotated by renaming. */
export function auditLog(file: string, log: Logger, spare?: SpareSpace): AuditLog {
  const refusedLately = new LRUCache<string, true>({ max: 1024, ttl: REFUSAL_MS });
  return (entry) => {
    const refused = entry.outcome === 'refused';
    const kind = JSON.stringify([entry.user, entry.action, entry.outcome]);
    if (refused && refusedLately.has(kind)) return;
    const request = JSON.stringify(entry.request);
    const record =
      request.length > MAX_REQUEST_CHARACTERS ? { ...entry, request: 'too long to record' } : entry;
    try {
      append(file, `${JSON.stringify({ time: new Date(), ...record })}\n`, !refused, spare);
    } catch (error) {
      const problem = `cannot write the audit log (rss.audit.file): ${messageOf(error)}`;
      log.error(problem);
      if (entry.outcome === 'allowed') throw new ShoalError('INTERNAL', `nothing was done: ${problem}`);
    }
    if (refused) refusedLately.set(kind, true);
    log.info({ audit: record }, `${entry.action} ${entry.outcome}`);
  };
}

/** An admin must be able to make room on a full disk, so a line that has to last may use the store's spare space. */
function append(file: string, line: string, mustLast: boolean, spare: SpareSpace | undefined): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const sizeBytes = statSync(file, { throwIfNoEntry: false })?.size ?? 0;
  for (let tries = 0; ; tries++) {
    try {
      appendFileSync(file, line, { mode: 0o600, flush: mustLast });
      return;
    } catch (error) {
      if (!mustLast || !isOutOfSpace(error) || !spare?.giveUp(tries)) throw error;
      // Part of the line may have fitted.
      if (sizeBytes > 0) truncateSync(file, sizeBytes);
    }
  }
}
