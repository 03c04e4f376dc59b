import type { MasterStatus, Problem, Risk, StoreReport, WorkerStatus } from '#common/protocol/messages';
import { formatAddress } from '#common/address';
import type { ShuffleState } from '../state/entities.ts';

/** Short waits are how a full pool paces its writers. */
const WAITING_PUSHES = 1;
const BUSY = 0.9;

export interface Findings {
  readonly masters: readonly MasterStatus[];
  readonly workers: readonly WorkerStatus[];
  readonly locationsShort: number;
  /** Why the master's store is short of space, if it is. */
  readonly shortage: string | undefined;
  /** The tier works, so a full directory only slows its writers. */
  readonly movesOut: boolean;
}

function problem(severity: 'critical' | 'warning', message: string, about: Partial<Problem> = {}): Problem {
  return { severity, message, worker: '', shuffle: '', ...about };
}

/** What is unhealthy in the cluster, for anyone to see. */
export function clusterProblems({
  masters,
  workers,
  locationsShort,
  shortage,
  movesOut,
}: Findings): Problem[] {
  const takesData = ({ health }: StoreReport): boolean =>
    health === 'healthy' || (movesOut && health === 'full');
  const usable = workers.filter(({ state, stores }) => state === 'active' && stores.some(takesData)).length;
  const short = locationsShort === 1 ? '1 location lacks' : `${locationsShort} locations lack`;
  return [
    shortage !== undefined && problem('critical', `The master takes no new shuffles: ${shortage}`),
    usable === 0 && problem('critical', 'No worker can take data, so new shuffles fail'),
    usable === 1 && problem('warning', 'Only one worker can take data, so new data has one copy'),
    locationsShort > 0 &&
      problem('warning', `${short} a copy in a safe place, which is made as soon as a worker can take it`),
    ...masters.map(({ node, role }) => role === 'down' && problem('warning', `Master ${node} is down`)),
    ...workers.flatMap((worker) => workerProblems(worker, movesOut)),
  ].filter((one) => one !== false);
}

function workerProblems(
  { id: worker, host, pushPort, state, stores, vitals, absenceCosts }: WorkerStatus,
  movesOut: boolean,
): (Problem | false)[] {
  const name = formatAddress({ host, port: pushPort });
  if (state === 'lost' && absenceCosts === 'nothing') return [];
  if (state === 'lost' || state === 'unreachable')
    return [
      problem(absenceCosts === 'data' ? 'critical' : 'warning', `Worker ${name} is ${state}`, { worker }),
    ];
  const { waitingPushes = 0, busy = 0 } = vitals ?? {};
  return [
    ...stores.map(
      ({ path, health, problem: why }) =>
        health !== 'healthy' &&
        problem(
          health === 'failed' || (health === 'full' && !movesOut) ? 'critical' : 'warning',
          `${path} on ${name} is ${health}: ${why}`,
          {
            worker,
          },
        ),
    ),
    waitingPushes >= WAITING_PUSHES &&
      problem('warning', `Worker ${name} holds writers back: its pool is full, so its disks are the limit`, {
        worker,
      }),
    busy >= BUSY &&
      problem('warning', `Worker ${name} is busy all the time, so its CPU is the limit`, { worker }),
  ];
}

export function shuffleProblems({ shape }: ShuffleState, { state, summary }: Risk): Problem[] {
  if (state === 'safe' || state === 'unreplicated') return [];
  const message = `Shuffle ${shape.name || shape.id} is ${summary}`;
  return [problem(state === 'one-copy' ? 'warning' : 'critical', message, { shuffle: shape.id })];
}
