import { listMaps } from '#common/errors';
import type { Risk } from '#common/protocol/messages';

/** They go from the best to the worst. */
export const RISK_STATES = ['safe', 'unreplicated', 'one-copy', 'unreadable', 'lost'] as const;
export type RiskState = (typeof RISK_STATES)[number];

const WORKERS_NAMED = 10;
const MAPS_NAMED = 1000;

export interface RiskFacts extends Partial<Omit<Risk, 'state' | 'level' | 'summary'>> {
  /** Some of what cannot be read is in the object store. */
  readonly needsStore?: boolean;
}

export function riskOf(state: RiskState, facts: RiskFacts = {}): Risk {
  const { workers = [], lostMaps = [], repairsLeft = 0, repairsDone = 0, blockedBy = '' } = facts;
  return {
    state,
    level: RISK_STATES.indexOf(state),
    summary: summaryOf(state, facts),
    workers: workers.slice(0, WORKERS_NAMED),
    lostMaps: lostMaps.slice(0, MAPS_NAMED),
    lostMapCount: facts.lostMapCount ?? lostMaps.length,
    repairsLeft,
    repairsDone,
    blockedBy,
  };
}

function summaryOf(state: RiskState, facts: RiskFacts): string {
  const { workers = [], lostMaps = [], lostMapCount = 0, repairsLeft = 0, repairsDone = 0 } = facts;
  const names = workers.slice(0, WORKERS_NAMED).map(({ address }) => address);
  if (workers.length > WORKERS_NAMED) names.push(`${workers.length - WORKERS_NAMED} more`);
  const who = `${workers.length === 1 ? 'worker' : 'workers'} ${names.join(', ')}`;
  const returns = `${who} ${workers.length === 1 ? 'returns' : 'return'}`;
  switch (state) {
    case 'safe':
      return 'safe: it outlives the loss of any one worker';
    case 'unreplicated':
      return 'readable, in the one copy that it asked for';
    case 'one-copy': {
      const progress = `${repairsDone} of ${repairsDone + repairsLeft} locations repaired`;
      return `down to one copy: ${progress}${facts.blockedBy ? ` (${facts.blockedBy})` : ''}`;
    }
    case 'unreadable': {
      const awaited = [names[0] && returns, facts.needsStore && 'a worker serves the object store'];
      return `unreadable until ${awaited.filter(Boolean).join(' and ') || 'its maps run again'}`;
    }
    case 'lost': {
      const maps = lostMaps.length > 0 ? listMaps(lostMaps) : `at least ${lostMapCount} of its engine's maps`;
      return `lost: ${maps} must run again${names[0] ? `, unless ${returns} first` : ''}`;
    }
  }
}
