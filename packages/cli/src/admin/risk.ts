import type { RiskCounts, ShuffleStatus, WorkerStatus } from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import { plainText } from '#common/terminal/plain-text';

/** Gives a line with the worst first, or nothing if there is no shuffle. */
export function describeRisks(risks: RiskCounts | null): string {
  const counts = Object.entries({
    lost: risks?.lost,
    unreadable: risks?.unreadable,
    'down to one copy': risks?.oneCopy,
    'in one copy as asked': risks?.unreplicated,
    safe: risks?.safe,
  }).flatMap(([state, count]) => (count ? `${count} ${state}` : []));
  return counts.length > 0 ? `Shuffles: ${counts.join(', ')}` : '';
}

export function describeRisk({ risk, remoteBytes }: ShuffleStatus): string {
  const remote = remoteBytes > 0 ? `. ${describeBytes(remoteBytes)} is in the object store` : '';
  return risk ? `Its data is ${plainText(risk.summary)}${remote}` : '';
}

/** Gives a line for each worker that is being decommissioned, or is lost. */
export function describeDepartures(workers: readonly WorkerStatus[]): string {
  const lines = workers.flatMap(({ id, state, leaving, copies, blockedBy, absenceCosts }) => {
    if (leaving) return `Worker ${id} is leaving. Copies left: ${copies}${blockedBy && ` (${blockedBy})`}`;
    const isHealed = state === 'lost' && absenceCosts === 'nothing';
    return isHealed ? `No data depends on lost worker ${id}: "shoal forget ${id}" takes it off the list` : [];
  });
  return lines.map((line) => plainText(line)).join('\n');
}
