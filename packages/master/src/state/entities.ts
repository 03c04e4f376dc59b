import type {
  ApplicationRecord,
  LocationRecord,
  Registration,
  ShuffleOrigin,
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
  /** The port is stored so that Prometheus keeps its targets while workers look for a new master. */
  readonly httpPort: number;
}

export interface ApplicationState {
  record: ApplicationRecord;
  readonly shuffles: Set<ShuffleState>;
  /** The shuffles that have a name are found by it here. */
  readonly named: Map<string, ShuffleState>;
  /** The key is the token of the call that made the shuffle. */
  readonly tokens: Map<string, ShuffleState>;
}

export interface ShuffleState {
  readonly shape: ShuffleShape;
  readonly token: string;
  readonly origin: ShuffleOrigin | null;
  readonly application: ApplicationState;
  maps: number | undefined;
  generation: number;
  readonly winners: WinnerLog;
  /** An engine that chooses its own winners reports this. */
  finishedMaps: number;
  /** Each range has its locations in epoch order. */
  readonly locations: LocationState[][];
  /** This is a stamp of the last change to its locations, or to the workers that have them. */
  changedAt: number;
  /** A stamp of when its locations were last spread over the workers. */
  spreadAt: number;
  deleted: boolean;
  /** These objects hold some of its locations, and this many bytes of them. */
  readonly objects: Set<string>;
  objectBytes: number;
  /** Its workers keep about this much of the same data. */
  cachedBytes: number;
  /** Workers last reported this much for each store. It is not stored. */
  readonly usage: Map<string, Pick<ShuffleUsage, 'bytes' | 'occupiedBytes'>>;
}

/** Every map has finished, so it uses no slots. */
export function isWritten({ maps, winners, finishedMaps }: ShuffleState): boolean {
  return winners.committed === maps || finishedMaps === maps;
}

export interface LocationState extends Omit<LocationRecord, 'shuffle'> {
  readonly shuffle: ShuffleState;
  /** The location is stored but not yet open on its workers, and so is not yet handed out. */
  opening: boolean;
}

/** Says whether an object has all of it. One that is uneven was written while another copy, which may have more, was away. */
export function isInStore({ object, uneven }: LocationState): boolean {
  return object !== '' && !uneven;
}
