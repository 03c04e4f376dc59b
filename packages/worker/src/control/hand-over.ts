import type { Logger } from 'pino';
import type { Departure } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { seconds, sleep } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import type { Threads } from '../threads/threads.ts';
import type { MasterLink } from './master-link.ts';

const POLL_MS = 20;
/** A master that is away for this long is taken to have stopped too, and a whole cluster should stop quickly. */
const SINGLE_MASTER_MS = 1000;
/** A group needs longer to elect another leader. */
const GROUP_MS = 10_000;

interface HandOverParts {
  readonly link: MasterLink;
  readonly threads: Pick<Threads, 'depart'>;
  readonly settings: Settings;
  readonly clock: Clock;
  readonly log: Logger;
}

/** Tells the master that this worker is going, and waits while the master has its data moved. */
export class HandOver {
  readonly #parts: HandOverParts;
  #waiting: Promise<void> | undefined;
  #forGood = false;

  constructor(parts: HandOverParts) {
    this.#parts = parts;
  }

  async run(departure: Departure, signal: AbortSignal): Promise<void> {
    const { link, threads, settings } = this.#parts;
    if (settings['worker.drain.timeout'] === 0 || !link.everRegistered) return;
    this.#forGood ||= departure === 'FOR_GOOD';
    link.depart(departure);
    // Whoever sent the signal may kill the process before the deadline.
    void threads.depart();
    await (this.#waiting ??= this.#wait(signal));
  }

  async #wait(signal: AbortSignal): Promise<void> {
    const { link, settings, clock, log } = this.#parts;
    const limitMs = settings['worker.drain.timeout'];
    const startedAt = clock.now();
    for (let heardAt = startedAt; !link.released && !signal.aborted; await sleep(clock, POLL_MS)) {
      if (!link.problem) heardAt = clock.now();
      const patienceMs = this.#forGood || link.hasGroup ? GROUP_MS : SINGLE_MASTER_MS;
      if (clock.now() - heardAt > patienceMs) return log.warn(`nothing more is handed over: ${link.problem}`);
      if (clock.now() - startedAt > limitMs)
        return log.warn(`not all data was handed over in ${seconds(limitMs)} (rss.worker.drain.timeout)`);
    }
  }
}
