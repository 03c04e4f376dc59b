import { getOrAdd } from '#common/collections';
import { ShoalError } from '#common/errors';
import { Codec } from '#common/protocol/batch';
import { issueId, rangeCount } from '#common/protocol/ids';
import {
  type ApplicationRecord,
  type CommitRequest,
  type CopyKey,
  decode,
  encode,
  type Fallbacks,
  type Init,
  type LocationRecord,
  type MessageName,
  type Override,
  required,
  type ShuffleRecord,
  type ShuffleShape,
  type StateRecord,
  type Winner,
} from '#common/protocol/messages';
import type { Change } from '../store/key-value-store.ts';
import { CopyIndex } from './copy-index.ts';
import type { ApplicationState, LocationState, ShuffleState, WorkerState } from './entities.ts';
import { keys, RUN_SUFFIX, STATE_FORMAT } from './keys.ts';
import { QuotaOverrides } from './quota-overrides.ts';
import { Revocations } from './revocations.ts';
import { WinnerLog } from './winner-log.ts';

/**
 * Everything that the master stores. Each method is one synchronous step that changes memory and emits the
 * same change for the store; there is no clock, randomness or I/O here.
 */
export class Catalog {
  readonly workers = new Map<string, WorkerState>();
  readonly applications = new Map<string, ApplicationState>();
  readonly shuffles = new Map<string, ShuffleState>();
  readonly copies = new CopyIndex();
  readonly quotas: QuotaOverrides;
  readonly revocations: Revocations;
  /** These locations are new, changed or deleted since the repairer last emptied the set. */
  readonly changedLocations = new Set<LocationState>();
  /** The outer key is the user, and the inner the id that the user gave. */
  readonly #applicationsByUser = new Map<string, Map<string, ApplicationState>>();
  readonly #state: StateRecord;
  readonly #emit: (change: Change) => void;
  #stamp: number;
  #inRun = false;

  constructor(state: StateRecord, emit: (change: Change) => void) {
    this.#state = { ...state, starts: state.starts + 1 };
    this.#stamp = this.#state.starts * 2 ** 32;
    this.#emit = emit;
    this.quotas = new QuotaOverrides(emit);
    this.revocations = new Revocations(emit);
  }

  get state(): Readonly<StateRecord> {
    return this.#state;
  }

  /** Takes in one stored record. They must come in key order. */
  restore(key: string, value: Uint8Array): void {
    const [kind, id = ''] = key.split('/');
    if (kind === '1-worker') {
      const { registration, ...marks } = decode('WorkerRecord', value);
      this.workers.set(id, { registration: required(registration, key), ...marks });
    } else if (kind === '2-application') this.#insertApplication(decode('ApplicationRecord', value));
    else if (kind === '3-shuffle') this.#insertShuffle(decode('ShuffleRecord', value));
    else if (kind === '4-location') this.#insertLocation(decode('LocationRecord', value));
    else if (kind === '5-winner') this.#restoreWinners(this.shuffle(id), key, value);
    else if (kind === '6-quota') this.quotas.restore(decode('Quota', value));
    else if (kind === '9-revocation') this.revocations.restore(decode('Revocation', value));
    else throw new ShoalError('UNSUPPORTED', `the master's store has an unknown key, ${JSON.stringify(key)}`);
  }

  /** Ends the restoring, and records this start. */
  start(): void {
    for (const shuffle of this.shuffles.values()) this.#countSlots(shuffle);
    this.#put(keys.state, 'StateRecord', this.#state);
  }

  /** A number above all earlier ones, also those of earlier starts. */
  stamp(): number {
    return ++this.#stamp;
  }

  /** Says whether this master, or one before it, gave that stamp. */
  hasIssued(stamp: number): boolean {
    return stamp <= this.#stamp;
  }

  /** What is left out of the change stays as it was. */
  putWorker(change: Pick<WorkerState, 'registration'> & Partial<WorkerState>): void {
    const id = change.registration.worker;
    const worker = {
      leaving: false,
      forced: false,
      excluded: false,
      httpPort: 0,
      ...this.workers.get(id),
      ...change,
    };
    this.workers.set(id, worker);
    this.#put(keys.worker(id), 'WorkerRecord', worker);
  }

  /** No master that reads less can load this store, and so none can lead. */
  get format(): number {
    return this.#state.format;
  }

  setOverrides(overrides: Override[]): void {
    this.#state.overrides = overrides;
    this.#put(keys.state, 'StateRecord', this.#state);
  }

  setMarker(marker: string): void {
    if (marker === this.#state.marker) return;
    this.#state.marker = marker;
    this.#put(keys.state, 'StateRecord', this.#state);
  }

  removeWorker(id: string): void {
    this.workers.delete(id);
    this.#emit({ key: keys.worker(id) });
  }

  application(key: string): ApplicationState {
    const application = this.applications.get(key);
    if (!application) throw new ShoalError('NOT_FOUND', `application ${key} was deleted, or has expired`);
    return application;
  }

  applicationsOf(user: string): ReadonlyMap<string, ApplicationState> {
    return this.#applicationsByUser.get(user) ?? new Map();
  }

  joinApplication(
    joining: Omit<ApplicationRecord, 'key' | 'credential' | 'fallbacks'>,
    newCredential: (key: string) => string,
  ): ApplicationState {
    const { user, id, ttlMs, origin } = joining;
    const create = (key: string): ApplicationState =>
      this.#insertApplication({ ...joining, key, credential: newCredential(key), fallbacks: null });
    const application = this.applicationsOf(user).get(id) ?? create(this.#issue());
    this.#updateApplication(application, { ...(ttlMs > 0 && { ttlMs }), ...(origin && { origin }) });
    return application;
  }

  setFallbacks(application: ApplicationState, fallbacks: Fallbacks): void {
    this.#updateApplication(application, { fallbacks });
  }

  /** Its shuffles must be deleted first. */
  deleteApplication({ record }: ApplicationState): void {
    this.applications.delete(record.key);
    const ofUser = this.#applicationsByUser.get(record.user)!;
    ofUser.delete(record.id);
    if (ofUser.size === 0) this.#applicationsByUser.delete(record.user);
    this.#emit({ key: keys.application(record.key) });
  }

  shuffle(id: string): ShuffleState {
    const shuffle = this.shuffles.get(id);
    if (shuffle) return shuffle;
    const why = id.startsWith(this.#state.id) ? 'was deleted, or has expired' : 'is not known to this master';
    throw new ShoalError('NOT_FOUND', `shuffle ${id} ${why}`);
  }

  createShuffle(
    shape: Omit<ShuffleShape, 'id'>,
    { token, maps, origin }: Pick<ShuffleRecord, 'token' | 'maps' | 'origin'>,
  ): ShuffleState {
    const shuffle = this.#insertShuffle({
      shape: { ...shape, id: this.#issue() },
      token,
      maps,
      origin,
      generation: 0,
      finishedMaps: 0,
    });
    if (shape.codec === Codec.zstd) this.raiseFormat();
    this.#putShuffle(shuffle);
    return shuffle;
  }

  sealShuffle(shuffle: ShuffleState, maps: number): void {
    if (shuffle.maps === maps) return;
    const { shape, winners } = shuffle;
    if (shuffle.maps !== undefined) {
      throw new ShoalError('CONFLICT', `shuffle ${shape.id} already has ${shuffle.maps} maps, not ${maps}`);
    }
    if (winners.highestMap >= maps) {
      const problem = `cannot be sealed at ${maps} maps, since map ${winners.highestMap} has committed`;
      throw new ShoalError('CONFLICT', `shuffle ${shape.id} ${problem}`);
    }
    shuffle.maps = maps;
    this.#putShuffle(shuffle);
    this.#countSlots(shuffle);
  }

  deleteShuffle(shuffle: ShuffleState): void {
    const { shape, application } = shuffle;
    shuffle.deleted = true;
    this.shuffles.delete(shape.id);
    application.shuffles.delete(shuffle);
    application.tokens.delete(shuffle.token);
    if (shape.name !== undefined) application.named.delete(shape.name);
    this.#emit({ key: keys.shuffle(shape.id) });
    for (const location of shuffle.locations.flat()) {
      this.copies.remove(location);
      this.changedLocations.add(location);
      this.#emit({ key: keys.location(shape.id, location.range, location.epoch) });
    }
    let from = 0;
    for (const to of shuffle.winners.recordEnds) {
      this.#emit({ key: keys.winner(shape.id, from) + (to - from > 1 ? RUN_SUFFIX : '') });
      from = to;
    }
  }

  commit(shuffle: ShuffleState, request: CommitRequest): boolean {
    const { won, entry, changed } = shuffle.winners.decide(request);
    if (changed) {
      shuffle.generation++;
      this.#putShuffle(shuffle);
    }
    if (entry) this.#appendWinner(shuffle, entry);
    return won;
  }

  /** Stores as one record the winners that `step` adds. A store's cost is mostly for each record. */
  inOneRun<T>(shuffle: ShuffleState, step: () => T): T {
    this.#inRun = true;
    try {
      return step();
    } finally {
      this.#inRun = false;
      this.#storeWinners(shuffle);
    }
  }

  setProgress(shuffle: ShuffleState, finishedMaps: number): void {
    if (shuffle.finishedMaps === finishedMaps) return;
    const wasComplete = shuffle.finishedMaps === shuffle.maps;
    shuffle.finishedMaps = finishedMaps;
    this.#putShuffle(shuffle);
    if (wasComplete || finishedMaps === shuffle.maps) this.#countSlots(shuffle);
  }

  /** Gives false, and changes nothing, if the map has another winner by now. */
  declareLost(shuffle: ShuffleState, winner: Winner): boolean {
    if (!shuffle.winners.stands(winner)) return false;
    this.#appendWinner(shuffle, { ...winner, lost: true });
    return true;
  }

  location({ shuffle, range, epoch }: CopyKey): LocationState | undefined {
    return this.shuffles.get(shuffle)?.locations[range]?.find((one) => one.epoch === epoch);
  }

  addLocation(shuffle: ShuffleState, range: number, stores: string[]): LocationState {
    const epoch = (shuffle.locations[range]?.at(-1)?.epoch ?? 0) + 1;
    const record = {
      shuffle: shuffle.shape.id,
      range,
      epoch,
      version: 0,
      stores,
      sealed: false,
      uneven: false,
      object: '',
      offloadedBytes: 0,
    };
    const location = this.#insertLocation(record);
    location.opening = true;
    this.copies.add(location);
    this.updateLocation(location, {});
    return location;
  }

  updateLocation(
    location: LocationState,
    change: Partial<Pick<LocationRecord, 'stores' | 'sealed' | 'uneven' | 'object' | 'offloadedBytes'>>,
  ): void {
    const { id } = location.shuffle.shape;
    this.copies.remove(location);
    countObject(location, -1);
    Object.assign(location, change, { version: location.version + 1 });
    countObject(location, 1);
    if (location.object) this.raiseFormat();
    this.copies.add(location);
    this.changedLocations.add(location);
    location.shuffle.changedAt = this.stamp();
    this.#put(keys.location(id, location.range, location.epoch), 'LocationRecord', {
      ...location,
      shuffle: id,
    });
  }

  #issue(): string {
    this.#state.issued++;
    this.#put(keys.state, 'StateRecord', this.#state);
    return issueId(this.#state.id, this.#state.issued);
  }

  #insertApplication(record: ApplicationRecord): ApplicationState {
    const application: ApplicationState = {
      record,
      shuffles: new Set(),
      named: new Map(),
      tokens: new Map(),
    };
    this.applications.set(record.key, application);
    getOrAdd(this.#applicationsByUser, record.user, () => new Map()).set(record.id, application);
    return application;
  }

  #updateApplication(application: ApplicationState, change: Partial<ApplicationRecord>): void {
    application.record = { ...application.record, ...change };
    this.#put(keys.application(application.record.key), 'ApplicationRecord', application.record);
  }

  #insertShuffle({ token, origin, maps, generation, finishedMaps, ...record }: ShuffleRecord): ShuffleState {
    const shape = required(record.shape, 'shape');
    const application = this.application(shape.application);
    const shuffle: ShuffleState = {
      shape,
      token,
      origin,
      application,
      maps,
      generation,
      finishedMaps,
      winners: new WinnerLog(),
      locations: Array.from({ length: rangeCount(shape) }, () => []),
      changedAt: this.stamp(),
      spreadAt: this.stamp(),
      deleted: false,
      objects: new Set(),
      objectBytes: 0,
      cachedBytes: 0,
      usage: new Map(),
    };
    this.shuffles.set(shape.id, shuffle);
    application.shuffles.add(shuffle);
    application.tokens.set(token, shuffle);
    if (shape.name !== undefined) application.named.set(shape.name, shuffle);
    return shuffle;
  }

  /** Its copies are indexed later, once it is known whether they use slots. */
  #insertLocation(record: LocationRecord): LocationState {
    const { range, epoch, version, stores, sealed, uneven, object, offloadedBytes } = record;
    const shuffle = this.shuffle(record.shuffle);
    const location = {
      shuffle,
      range,
      epoch,
      version,
      stores,
      sealed,
      uneven,
      object,
      offloadedBytes,
      opening: false,
    };
    countObject(location, 1);
    location.shuffle.locations[range]!.push(location);
    this.changedLocations.add(location);
    return location;
  }

  #appendWinner(shuffle: ShuffleState, entry: Winner): void {
    const { winners, maps } = shuffle;
    const wasComplete = winners.committed === maps;
    winners.append(entry);
    if (!this.#inRun) this.#storeWinners(shuffle);
    if (wasComplete || winners.committed === maps) this.#countSlots(shuffle);
  }

  #storeWinners({ shape, winners: { entries, recordEnds } }: ShuffleState): void {
    const from = recordEnds.at(-1) ?? 0;
    if (from === entries.length) return;
    recordEnds.push(entries.length);
    if (from + 1 === entries.length) return this.#put(keys.winner(shape.id, from), 'Winner', entries[from]!);
    this.#put(keys.winner(shape.id, from) + RUN_SUFFIX, 'WinnerRun', { winners: entries.slice(from) });
    this.raiseFormat();
  }

  /** From here on, a master that reads only the first format refuses the store. */
  raiseFormat(): void {
    if (this.#state.format === STATE_FORMAT) return;
    this.#state.format = STATE_FORMAT;
    this.#put(keys.state, 'StateRecord', this.#state);
  }

  #restoreWinners({ winners }: ShuffleState, key: string, value: Uint8Array): void {
    for (const entry of key.endsWith(RUN_SUFFIX)
      ? decode('WinnerRun', value).winners
      : [decode('Winner', value)])
      winners.append(entry);
    winners.recordEnds.push(winners.entries.length);
  }

  #countSlots(shuffle: ShuffleState): void {
    for (const epochs of shuffle.locations) for (const location of epochs) this.copies.add(location);
  }

  #putShuffle({ shape, token, origin, maps, generation, finishedMaps }: ShuffleState): void {
    this.#put(keys.shuffle(shape.id), 'ShuffleRecord', {
      shape,
      token,
      origin,
      maps,
      generation,
      finishedMaps,
    });
  }

  #put<Name extends MessageName>(key: string, name: Name, record: Init<Name>): void {
    this.#emit({ key, value: encode(name, record) });
  }
}

function countObject({ shuffle, stores, object, offloadedBytes }: LocationState, sign: 1 | -1): void {
  if (object) shuffle.objects.add(object);
  shuffle.objectBytes += sign * offloadedBytes;
  shuffle.cachedBytes += sign * offloadedBytes * stores.length;
}
