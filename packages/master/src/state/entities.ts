import type {
  ApplicationRecord,
  LocationRecord,
  Registration,
  ShuffleShape,
  ShuffleUsage,
} from '#common/protocol/messages';
import type { WinnerLog } from './winner-log.ts';

export interface WorkerState {
  readonly registration: Registration;
  /** It is being decommissioned. */
  readonly leaving: boolean;
  /** It may leave even if some data then has one copy in place of two. */
  readonly forced: boolean;
  readonly excluded: boolean;
  /** Stored so that Prometheus keeps its targets while workers look for a new master. */
  readonly httpPort: number;
}

export interface ApplicationState {
  record: ApplicationRecord;
  readonly shuffles: Set<ShuffleState>;
  /** By name, for those that have one. */
  readonly named: Map<string, ShuffleState>;
  /** By the token of the call that made them. */
  readonly tokens: Map<string, ShuffleState>;
}

export interface ShuffleState {
  readonly shape: ShuffleShape;
  readonly token: string;
  readonly application: ApplicationState;
  maps: number | undefined;
  generation: number;
  readonly winners: WinnerLog;
  /** As last reported by an engine that chooses its own winners. */
  finishedMaps: number;
  /** By range, then in epoch order. */
  readonly locations: LocationState[][];
  /** A stamp of the last change to its locations. */
  changedAt: number;
  /** A stamp of when its locations were last spread over the workers. */
  spreadAt: number;
  deleted: boolean;
  /** By store, as workers last reported. It is not stored. */
  readonly usage: Map<string, Pick<ShuffleUsage, 'bytes' | 'occupiedBytes'>>;
}

/** Every map has finished, so it uses no slots. */
export function isWritten({ maps, winners, finishedMaps }: ShuffleState): boolean {
  return winners.committed === maps || finishedMaps === maps;
}

export interface LocationState extends Omit<LocationRecord, 'shuffle'> {
  readonly shuffle: ShuffleState;
  /** Stored, but not yet open on its workers, so not yet handed out. */
  opening: boolean;
}
