import { groupBy } from '#common/collections';
import type { CommandInit, CommandReply, CopyKey } from '#common/protocol/messages';
import { ignore } from '#common/runtime/waiting';
import type { LocationState } from '../state/entities.ts';
import type { ObjectServers } from '../tier/object-servers.ts';
import { keyOf, type WorkerTracker } from '../workers/worker-tracker.ts';

/** A person is waiting, and has more use for part of the answer than for none. */
const ANSWER_MS = 2000;

export interface MeasureParts {
  readonly tracker: WorkerTracker;
  readonly servers: ObjectServers;
}

/** Asks one copy of each location, and the other if that one does not say. Silent locations are left out. */
export async function askCopies<Answer extends { key: CopyKey | null }>(
  { tracker, servers }: MeasureParts,
  locations: readonly LocationState[],
  commandFor: (copies: { key: CopyKey; location: LocationState }[]) => CommandInit,
  answersIn: (reply: CommandReply) => Answer[],
): Promise<Map<LocationState, Answer>> {
  const answers = new Map<LocationState, Answer>();
  for (const copy of [0, 1]) {
    const storeOf = ({ object, stores }: LocationState): string => object || (stores[copy] ?? '');
    const byWorker = groupBy(
      locations.filter((one) => !answers.has(one)),
      (one) => (one.object ? servers.of(one)[copy] : tracker.ownerOf(storeOf(one))),
    );
    const asking = [...byWorker].map(async ([worker, some]) => {
      const copies = some.map((location) => ({ key: keyOf(location, storeOf(location)), location }));
      const reply = await worker?.session?.ask(commandFor(copies), ANSWER_MS).catch(ignore);
      const asked = new Map(some.map((one) => [`${one.range}/${one.epoch}`, one]));
      for (const answer of reply ? answersIn(reply) : []) {
        const location = asked.get(`${answer.key?.range}/${answer.key?.epoch}`);
        if (location) answers.set(location, answer);
      }
    });
    await Promise.all(asking);
  }
  return answers;
}
