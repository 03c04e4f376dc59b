import pLimit from 'p-limit';
import { listMaps, messageOf } from '#common/errors';
import { AttemptIds } from '#common/protocol/attempt-ids';
import { holdingsFrom } from '#common/protocol/holdings';
import { splitAttempts } from '#common/protocol/ids';
import { checkInteger } from '#common/protocol/limits';
import type { VerifyReplyInit, VerifyRequest, Winner } from '#common/protocol/messages';
import { coalesce } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { Log } from '../events.ts';
import type { MasterMetrics } from '../metrics.ts';
import type { Shuffles } from '../shuffles/shuffles.ts';
import type { Catalog } from '../state/catalog.ts';
import type { LocationState, ShuffleState } from '../state/entities.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import type { TierHealth } from '../tier/tier-health.ts';
import type { KnownWorker } from '../workers/known-worker.ts';
import { LONG_COMMAND_MS } from '../workers/worker-session.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';
import { EngineAttempts } from './engine-attempts.ts';
import { type CopyInventory, findMissing } from './find-missing.ts';
import type { MemoryCopies } from './memory-copies.ts';

/** Each range's inventory is as large as the number of maps, so only a few are held at once. */
const RANGES_AT_ONCE = 8;
const ATTEMPTS_LOGGED = 20;

interface VerifierParts {
  readonly catalog: Catalog;
  readonly tracker: WorkerTracker;
  readonly shuffles: Shuffles;
  readonly servers: ObjectServers;
  readonly tier: TierHealth;
  readonly memory: MemoryCopies;
  readonly metrics: MasterMetrics;
  readonly log: Log;
  readonly live: LiveSettings;
}

type Depth = { scrub: true } | { sync: true };

interface Findings {
  readonly lost: Set<string>;
  readonly waitingFor: Set<string>;
}

/** The outcome of one verification, for all who shared it. */
interface Verification {
  readonly reply: VerifyReplyInit;
  /** The set is empty while any copy is in doubt. */
  readonly lost: ReadonlySet<string>;
}

interface Checks {
  readonly suspects: Set<number>;
  readonly engine: EngineAttempts;
  readonly verify: () => Promise<Verification>;
  readonly sync: () => Promise<Verification>;
}

/** The only judge of loss. It checks the winners' manifests against what the workers say that they hold. */
export class Verifier {
  readonly #parts: VerifierParts;
  readonly #checks = new WeakMap<ShuffleState, Checks>();

  constructor(parts: VerifierParts) {
    this.#parts = parts;
  }

  /** Has these ranges, or with none given all of them, read back and checked. */
  async verify(shuffle: ShuffleState, { ranges, attempts }: VerifyRequest): Promise<VerifyReplyInit> {
    const { suspects, engine, verify } = this.#checksOf(shuffle);
    for (const range of ranges) checkInteger('range', range, 0, shuffle.locations.length - 1);
    const own = attempts ? splitAttempts(attempts) : [];
    engine.queue(own);
    for (const range of ranges.length > 0 ? ranges : shuffle.locations.keys()) suspects.add(range);
    const { reply, lost } = await verify();
    return { ...reply, lostAttempts: Buffer.from(own.filter((one) => lost.has(one)).join(''), 'hex') };
  }

  /** Has every reachable copy synced, and checks that those copies hold all that the winners wrote. */
  async sync(shuffle: ShuffleState): Promise<VerifyReplyInit> {
    this.#parts.memory.hasten(shuffle);
    return (await this.#checksOf(shuffle).sync()).reply;
  }

  #checksOf(shuffle: ShuffleState): Checks {
    let checks = this.#checks.get(shuffle);
    if (checks) return checks;
    const suspects = new Set<number>();
    const engine = new EngineAttempts();
    const verify = coalesce(() => {
      const ranges = [...suspects];
      suspects.clear();
      return this.#run(shuffle, ranges, engine.take(), { scrub: true });
    });
    const sync = coalesce(() => this.#run(shuffle, [...shuffle.locations.keys()], [], { sync: true }));
    this.#checks.set(shuffle, (checks = { suspects, engine, verify, sync }));
    return checks;
  }

  async #run(
    shuffle: ShuffleState,
    ranges: readonly number[],
    engineAttempts: Iterable<string>,
    depth: Depth,
  ): Promise<Verification> {
    const winners = shuffle.winners.standing();
    const ids = [...winners.map(({ attempt }) => attempt), ...engineAttempts];
    const attempts = AttemptIds.of(Buffer.from(ids.join(''), 'hex'));
    const findings: Findings = { lost: new Set(), waitingFor: new Set() };
    const check = (some: readonly number[]): Promise<unknown> =>
      pLimit(RANGES_AT_ONCE).map(some, (range) =>
        this.#checkRange(shuffle, range, attempts, depth, findings),
      );

    await check(ranges);
    // All lost maps are named at once, so that one round of reruns repairs the shuffle.
    if (findings.lost.size > 0)
      await check([...shuffle.locations.keys()].filter((one) => !ranges.includes(one)));
    this.#parts.catalog.shuffle(shuffle.shape.id);
    const lost = findings.waitingFor.size === 0 ? findings.lost : new Set<string>();
    const lostWinners = winners.filter(({ attempt }) => lost.has(attempt));
    this.#declareLost(shuffle, lostWinners);
    this.#countEngineLosses(shuffle, lost, lostWinners);
    const waitingFor = [...findings.waitingFor].slice(0, 8);
    const patienceMs = this.#parts.live.get('worker.timeout');
    return { reply: { lostMaps: shuffle.winners.lostMaps(), waitingFor, patienceMs }, lost };
  }

  async #checkRange(
    shuffle: ShuffleState,
    range: number,
    attempts: AttemptIds,
    depth: Depth,
    findings: Findings,
  ): Promise<void> {
    const locations = [...shuffle.locations[range]!];
    const before = locations.map(({ stores, object }) => ({ stores, object }));
    const inventories = await Promise.all(
      locations.flatMap((location) => [
        ...location.stores.map((store) => this.#inventory(location, store, depth)),
        ...(location.object ? [this.#objectInventory(location, depth)] : []),
      ]),
    );
    const answered = inventories.filter((one) => typeof one === 'object');
    const missing = findMissing(attempts, answered);
    if (missing.length === 0) return;

    const doubts = inventories.filter((one) => typeof one === 'string');
    if (
      locations.some(
        ({ stores, object }, at) => stores !== before[at]!.stores || object !== before[at]!.object,
      )
    )
      doubts.push('a copy has just moved');
    for (const doubt of doubts) findings.waitingFor.add(doubt);
    if (doubts.length === 0) for (const attempt of missing) findings.lost.add(attempt);
  }

  /** What the copy holds, or why that is not known. A copy that is written off holds nothing. */
  async #inventory(location: LocationState, store: string, depth: Depth): Promise<CopyInventory | string> {
    const { tracker } = this.#parts;
    const worker = tracker.ownerOf(store);
    if ('sync' in depth && worker && this.#parts.memory.isInMemory(store))
      return `worker ${worker.name}: its copy is in a memory directory, and no disk has one yet`;
    const found = await this.#ask(worker, location, store, depth);
    if (typeof found !== 'string') return found;
    return tracker.isWrittenOff(store)
      ? { epoch: location.epoch, holdings: new Uint8Array(0) }
      : `worker ${worker?.name ?? store}: ${found}`;
  }

  /** An object is never written off: only a store that works can say that it is gone. */
  async #objectInventory(location: LocationState, depth: Depth): Promise<CopyInventory | string> {
    const { servers, tier, tracker } = this.#parts;
    const problems = tracker.all().flatMap(({ session, tier: report }) => (session && report?.problem) || []);
    let problem = tier.on
      ? (problems[0] ?? 'no worker is there to read it')
      : 'rss.storage.remote is not set';
    for (const worker of servers.of(location)) {
      const found = await this.#ask(worker, location, location.object, depth);
      if (typeof found !== 'string') return found;
      problem = found;
    }
    return `the object store: ${problem}`;
  }

  async #ask(
    worker: KnownWorker | undefined,
    location: LocationState,
    store: string,
    depth: Depth,
  ): Promise<CopyInventory | string> {
    if (!worker?.session) return 'it is unreachable, and not yet lost';
    const inventory = { key: keyOf(location, store), packed: true, ...depth };
    return worker.session
      .ask({ inventory }, LONG_COMMAND_MS)
      .then(
        (reply) => ({ epoch: location.epoch, holdings: reply.holdings ?? holdingsFrom(reply.inventory) }),
        messageOf,
      );
  }

  #declareLost(shuffle: ShuffleState, winners: readonly Winner[]): void {
    const { catalog, shuffles, metrics, log } = this.#parts;
    const maps = winners.filter((winner) => catalog.declareLost(shuffle, winner)).map(({ map }) => map);
    if (maps.length === 0) return;
    metrics.lostMaps.inc(maps.length);
    log.error({ shuffle: shuffle.shape.id }, `every copy of some output of ${listMaps(maps)} is gone`);
    shuffles.changed(shuffle);
  }

  /** The engine reruns these maps itself, so nothing enters the winner log. */
  #countEngineLosses(shuffle: ShuffleState, lost: ReadonlySet<string>, counted: readonly Winner[]): void {
    const { metrics, log } = this.#parts;
    const { engine } = this.#checksOf(shuffle);
    engine.noteLost(counted.map(({ attempt }) => attempt));
    const newlyLost = engine.noteLost(lost);
    if (newlyLost.length === 0) return;
    metrics.lostMaps.inc(newlyLost.length);
    log.error(
      { shuffle: shuffle.shape.id, attempts: newlyLost.slice(0, ATTEMPTS_LOGGED) },
      `every copy of some output of ${newlyLost.length} of an engine's attempts is gone`,
    );
  }
}
