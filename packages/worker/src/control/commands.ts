import { ShoalError } from '#common/errors';
import {
  bodyOf,
  type Command,
  type CommandReplyInit,
  type CopyAssignment,
  type CopyKey,
  type Offload,
  type PartitionSizes,
  required,
  type Welcome,
} from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { Puller } from '../replication/puller.ts';
import type { Copy, Storage } from '../storage/index.ts';
import type { Accounts } from '../tenants/accounts.ts';
import { takeInventory } from './inventory.ts';
import { Surveyor } from './survey.ts';

interface CommandParts {
  readonly storage: Storage;
  readonly accounts: Accounts;
  readonly puller: Puller;
  readonly live: LiveSettings;
  readonly incarnation: string;
}

/** Carries out the master's commands. Each changes the set of copies before its first await, so they keep order. */
export class Commands {
  readonly #parts: CommandParts;
  readonly #surveyor: Surveyor;
  #welcome: Pick<Welcome, 'state' | 'issued'> | undefined;
  /** From the opening of a stream until its welcome, this gathers the copies that the master has assigned. */
  #listed: Set<Copy> | undefined;

  constructor(parts: CommandParts) {
    this.#parts = parts;
    this.#surveyor = new Surveyor(parts.storage);
  }

  /** A new stream has opened. */
  begin(): void {
    this.#listed = new Set();
  }

  /** A directory that was out of service has come back, with whatever it held before. */
  storeLoaded(): void {
    if (!this.#welcome || this.#listed) return;
    const { state, issued } = this.#welcome;
    this.#parts.storage.reconcile(state, issued, ({ partitions }) => partitions !== undefined);
  }

  /** The signal aborts when the stream that brought the command closes. */
  async run(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    const reply = this.#runBody(command, signal);
    this.#parts.accounts.allow(command.allowances);
    return (await reply) ?? {};
  }

  async #runBody(command: Command, signal: AbortSignal): Promise<CommandReplyInit | void> {
    const { storage, accounts, puller, live } = this.#parts;
    const { kind, body } = bodyOf('Command', command);
    switch (kind) {
      case 'welcome':
        return this.#reconcile(body);
      case 'configure':
        return live.override(body.overrides);
      case 'listSettings':
        return { settings: live.statuses() };
      case 'open':
        return body.copies.forEach((assignment) => this.#assign(assignment));
      case 'seal':
        return { sizes: await Promise.all(body.keys.map((key) => this.#seal(key))) };
      case 'measure':
        return { sizes: await this.#measure(body.keys) };
      case 'survey':
        return { contents: await this.#surveyor.survey(body) };
      case 'carry':
        return accounts.of(body.key?.shuffle ?? '')?.carry(storage.get(body.key), body.bytes);
      case 'drop':
        for (const key of body.keys) if (storage.find(key)) storage.drop(storage.find(key)!);
        return;
      case 'deleteShuffle':
        return storage.dropShuffle(body.shuffle);
      case 'inventory':
        return takeInventory(storage, body);
      case 'pull': {
        const copy = storage.get(this.#assign(required(body.copy, 'copy')).key);
        if (body.scrub) await storage.scrub(copy);
        await puller.pull(copy, body, signal);
        return storage.sync(copy);
      }
      case 'offload':
        return { offloadedBytes: await this.#offload(body, signal) };
      case 'exit':
        // A decommissioned worker holds no listed copy, but may have the start of one that it was being sent.
        return this.#welcome && storage.reconcile(this.#welcome.state, Infinity, () => false);
      case 'ping':
      case 'release':
        return;
      case 'masters':
      case 'challenge':
      case undefined:
        if (command.allowances.length === 0)
          throw new ShoalError('UNSUPPORTED', 'this worker does not know the command');
    }
  }

  #assign(assignment: CopyAssignment): Copy {
    const { storage, accounts, incarnation } = this.#parts;
    const { key, partitions, owner, user, peer, second } = assignment;
    const role = assignment.incarnation === incarnation ? { peer, second } : undefined;
    const copy = storage.assign(required(key, 'key'), required(partitions, 'partitions'), role);
    accounts.register(copy.key.shuffle, owner, user);
    this.#listed?.add(copy);
    return copy;
  }

  #reconcile({ state, issued, copies, overrides, tiered }: Welcome): void {
    const listed = required(this.#listed, 'the start of a welcome');
    this.#parts.live.override(overrides);
    for (const assignment of copies) this.#assign(assignment);
    this.#welcome = { state, issued };
    this.#listed = undefined;
    this.#parts.storage.useTierOf(tiered ? state : undefined);
    this.#parts.storage.reconcile(state, issued, (copy) => listed.has(copy));
  }

  /** Gives the sizes that the cap on a partition carries into the next epoch. */
  async #seal(key: CopyKey): Promise<PartitionSizes> {
    const { storage } = this.#parts;
    const copy = storage.find(key) ?? storage.get(key);
    const bytes = copy.role ? storage.measure(copy).catch(() => []) : [];
    storage.seal(copy);
    return { key, bytes: await bytes };
  }

  /** A copy that may lack something must be mended first, since the others go once it is in the store. */
  async #offload({ keys, object, alone }: Offload, signal: AbortSignal): Promise<number[]> {
    const { storage } = this.#parts;
    const copies = keys.map((key) => storage.get(key));
    for (const copy of copies) if (copy.unchecked) await storage.scrub(copy);
    const mendable = copies.filter((_, index) => !alone.includes(index));
    const checkWhole = (): void => {
      const damaged = mendable.find(({ needsTopUp }) => needsTopUp);
      if (damaged) throw new ShoalError('UNAVAILABLE', `a copy in ${damaged.place} must be mended first`);
    };
    checkWhole();
    await storage.offload(copies, object, signal);
    checkWhole();
    return copies.map(({ counted }) => counted.sizeBytes);
  }

  /** A copy that is absent or cannot be read is left out. */
  async #measure(keys: readonly CopyKey[]): Promise<PartitionSizes[]> {
    const { storage } = this.#parts;
    const sizes: PartitionSizes[] = [];
    const measure = async (key: CopyKey): Promise<void> => {
      const copy = await storage.open(key);
      if (copy.partitions) sizes.push({ key, bytes: await storage.measure(copy) });
    };
    for (const key of keys) await measure(key).catch(ignore);
    return sizes;
  }
}
