import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import type { MasterClient } from '#common/control/master-client';
import { hasCode } from '#common/errors';
import { waitFor } from '../support/cluster-state.ts';
import { askMaster, masterClient } from '../support/master-client.ts';

const RIVALS = 3;
const MAPS = 1_000_000;
const PROBE_EVERY_MS = 150;
const SHAPE = { partitions: 1, copies: 2, minCopies: 1 };

type Kind = 'create' | 'revive' | 'commit';

/**
 * Creates, revives and competing commits, each without a pause, so that a fault meets all three halfway. It notes
 * every answer, and then checks that they could all have come from one master that never failed.
 */
export class History {
  readonly #address: string;
  readonly #application: string;
  readonly #contested: string;
  readonly #lanes: Promise<void>[] = [];
  readonly #answers: Record<Kind, number> = { create: 0, revive: 0, commit: 0 };
  readonly #created: string[] = [];
  readonly #epochs = new Map<string, number>();
  /** By map, the attempts that were told that they had won. */
  readonly #won: string[][] = [];
  readonly #staleReads: string[] = [];
  #stopping = false;

  private constructor(address: string, application: string, contested: string) {
    this.#address = address;
    this.#application = application;
    this.#contested = contested;
  }

  static async begin(address: string): Promise<History> {
    const history = await askMaster({ address }, async (master) => {
      const { application } = await master.call('JoinApplication', { id: randomUUID(), name: 'history' });
      const { shape } = await master.call('CreateShuffle', { ...SHAPE, application, token: 'c', maps: MAPS });
      return new History(address, application, shape!.id);
    });
    history.#addLane('create', (master) => history.#create(master));
    history.#addLane('revive', (master, turn) => history.#revive(master, turn));
    for (let rival = 0; rival < RIVALS; rival++)
      history.#addLane('commit', (master, map) => history.#commit(master, map));
    return history;
  }

  /** Waits until each kind of call has had more answers. */
  async advance(): Promise<void> {
    const before = { ...this.#answers };
    const behind = (): string | undefined =>
      (Object.keys(before) as Kind[]).find((kind) => this.#answers[kind] < before[kind] + 10);
    await Promise.race([waitFor('calls to be answered', behind), ...this.#lanes]);
  }

  /** Asks one master for the winners, again and again. It may refuse or redirect, but must not answer with less. */
  probe(address: string): void {
    const run = async (): Promise<void> => {
      const probes = [];
      for (; !this.#stopping; await sleep(PROBE_EVERY_MS)) probes.push(this.#probeOnce(address));
      await Promise.all(probes);
    };
    this.#lanes.push(run());
  }

  async check(): Promise<void> {
    this.#stopping = true;
    await Promise.all(this.#lanes);
    expect(this.#staleReads).toEqual([]);
    await askMaster({ address: this.#address }, async (master) => {
      const winners: string[][] = [];
      for (let more = true, winnersFrom = 0; more;) {
        const page = await master.call('WatchShuffle', { shuffle: this.#contested, winnersFrom });
        for (const { map, attempt } of page.winners) (winners[map] ??= []).push(attempt);
        [more, winnersFrom] = [page.more, winnersFrom + page.winners.length];
      }
      expect(this.#won.filter(({ length }) => length !== 1)).toEqual([]);
      expect(winners).toEqual(this.#won);

      const listed: string[] = [];
      for (let more = true; more;) {
        const after = listed.at(-1) ?? '';
        const page = await master.call('ListShuffles', { application: this.#application, after });
        listed.push(...page.shuffles.map(({ id }) => id));
        ({ more } = page);
      }
      expect(listed.toSorted()).toEqual([this.#contested, ...this.#created].sort());

      for (const [shuffle, epoch] of this.#epochs) {
        const { layout } = await master.call('OpenShuffle', { shuffle });
        expect(layout!.locations.at(-1)!.epoch, shuffle).toBe(epoch);
      }
      await master.call('DeleteApplication', { application: this.#application });
    });
  }

  #addLane(kind: Kind, call: (master: MasterClient, turn: number) => Promise<void>): void {
    const master = masterClient(this.#address, 60_000);
    const run = async (): Promise<void> => {
      for (let turn = 0; !this.#stopping; turn++, this.#answers[kind]++) await call(master, turn);
    };
    this.#lanes.push(run().finally(() => master.close()));
  }

  async #create(master: MasterClient): Promise<void> {
    const request = { ...SHAPE, application: this.#application, token: randomUUID(), maps: 1 };
    this.#created.push((await master.call('CreateShuffle', request)).shape!.id);
  }

  async #revive(master: MasterClient, turn: number): Promise<void> {
    const shuffle = this.#created[turn % this.#created.length] ?? this.#contested;
    const epoch = this.#epochs.get(shuffle) ?? 1;
    const { locations } = await master.call('Revive', { shuffle, failed: [{ range: 0, epoch }] });
    expect(locations.at(-1)!.epoch).toBeGreaterThan(epoch);
    this.#epochs.set(shuffle, locations.at(-1)!.epoch);
  }

  async #commit(master: MasterClient, map: number): Promise<void> {
    const attempt = randomBytes(16).toString('hex');
    const { won } = await master.call('Commit', { shuffle: this.#contested, map, attempt, fingerprint: 'f' });
    this.#won[map] ??= [];
    if (won) this.#won[map].push(attempt);
  }

  async #probeOnce(address: string): Promise<void> {
    // Maps are decided in order, so the log has at least this many entries.
    const decided = this.#won.length;
    if (decided === 0) return;
    const master = masterClient(address, 20_000);
    try {
      const { winners } = await master.callOnce('WatchShuffle', {
        shuffle: this.#contested,
        winnersFrom: decided - 1,
      });
      if (winners.length === 0) this.#staleReads.push(`${address} did not know of map ${decided - 1}`);
    } catch (error) {
      if (!hasCode(error, 'UNAVAILABLE')) throw error;
    } finally {
      master.close();
    }
  }
}
