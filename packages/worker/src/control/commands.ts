import { messageOf, ShoalError } from '#common/errors';
import { type Audit, type AuditedStreamInit, type Command, required } from '#common/protocol/messages';
import type { CommandReplyInit, PartitionSizes, StreamLength } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { within } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import { UNLIMITED } from '#common/settings/security-keys';
import type { Copy } from '../storage/copy.ts';
import { visitManifests } from '../storage/manifest-cache.ts';
import { isBeingRecounted, measure, measureCopies } from '../storage/partition-sizes.ts';
import { scrub } from '../storage/scrub.ts';
import { checkLoaded, type Storage } from '../storage/storage.ts';
import { holdingsOf, type Puller } from './puller.ts';

interface CommandParts {
  readonly storage: Storage;
  readonly puller: Puller;
  readonly live: LiveSettings;
  readonly clock: Clock;
  readonly flushTimeoutMs: number;
}

/** Carries out the master's commands. Each changes the set of copies before its first await, so they keep order. */
export class Commands {
  readonly #parts: CommandParts;

  constructor(parts: CommandParts) {
    this.#parts = parts;
  }

  /** A new stream has opened. */
  begin(): void {
    this.#parts.storage.beginListing();
  }

  /** The signal aborts when the stream that brought the command closes. */
  run(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    const reply = this.#runBody(command, signal);
    this.#parts.storage.accounts.allow(command.allowances);
    return reply;
  }

  async #runBody(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    const { storage, puller, live } = this.#parts;
    const { welcome, open, seal, drop, deleteShuffle, audit, pull, ping, exit, carry, allowances } = command;
    if (welcome) {
      live.override(welcome.overrides);
      storage.reconcile(welcome);
    } else if (command.configure) live.override(command.configure.overrides);
    else if (command.listSettings) return { settings: live.statuses() };
    else if (command.measure) return { sizes: await measureCopies(storage, command.measure.keys) };
    else if (open) for (const assignment of open.copies) storage.assign(assignment);
    else if (seal)
      return {
        sizes: await Promise.all(seal.keys.map((key) => sealCopy(storage.find(key) ?? storage.get(key)))),
      };
    else if (carry) storage.get(carry.key).carriedBytes = carry.bytes;
    else if (drop)
      for (const copy of drop.keys.map((key) => storage.find(key))) copy?.shuffle.store.dropCopy(copy);
    else if (deleteShuffle)
      for (const one of storage.holdersOf(deleteShuffle.shuffle)) one.store.deleteShuffle(one);
    else if (audit) return { audit: await this.#audit(audit) };
    else if (pull) {
      const copy = checkLoaded(storage.assign(required(pull.copy, 'copy')));
      if (pull.scrub) await scrub(copy);
      await puller.pull(copy, pull.sources, signal);
      await this.#sync(copy);
    } else if (exit) storage.leave();
    else if (!ping && allowances.length === 0)
      throw new ShoalError('UNSUPPORTED', 'this worker does not know the command');
    return {};
  }

  async #audit(audit: Audit): Promise<AuditedStreamInit[]> {
    const copy = this.#parts.storage.get(audit.key);
    if (audit.sync) await this.#sync(copy);
    if (audit.scrub || copy.unchecked) await scrub(copy);
    const lengths = new Map<string, StreamLength[]>();
    await visitManifests(copy, copy.streams.values(), ({ attempt }, { streams }) =>
      lengths.set(attempt, streams),
    );
    return holdingsOf(copy).map((holding) => {
      const streams = lengths.get(holding.attempt);
      return { holding, manifest: streams && { streams } };
    });
  }

  async #sync({ shuffle }: Copy): Promise<void> {
    const { clock, flushTimeoutMs } = this.#parts;
    try {
      await within(clock, flushTimeoutMs, 'it', shuffle.sync());
    } catch (error) {
      throw new ShoalError('UNAVAILABLE', `cannot sync ${shuffle.store.directory.base}: ${messageOf(error)}`);
    }
  }
}

/** Gives the sizes that the cap on a partition carries into the next epoch. */
async function sealCopy(copy: Copy): Promise<PartitionSizes> {
  const bytes = [...(copy.partitionBytes ?? [])];
  const capped = bytes.length > 0 && copy.shuffle.account?.partitionCap !== UNLIMITED;
  const outdated = capped && (copy.counted.changed || isBeingRecounted(copy));
  copy.seal();
  return { key: copy.key, bytes: outdated ? await measure(copy).catch(() => bytes) : bytes };
}
