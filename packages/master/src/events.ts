import type { Logger } from 'pino';
import type { Event } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';

const KEPT = 1000;
const MAX_MESSAGE_CHARACTERS = 1000;

type Subject = Partial<Pick<Event, 'worker' | 'address' | 'shuffle' | 'application'>> &
  Record<string, unknown>;

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (subject: Subject, message: string) => void>;

/** What the master has lately had to say, whatever the levels of its log. It is kept in memory only. */
export class Events {
  readonly #clock: Clock;
  readonly #recent: Event[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  newestFirst(): Event[] {
    return this.#recent.toReversed();
  }

  /** A log whose lines above `debug` are events too. */
  tap(log: Logger): Log {
    const at =
      (level: Exclude<keyof Log, 'debug'>): Log['info'] =>
      (subject, text) => {
        log[level](subject, text);
        const { worker = '', address = '', shuffle = '', application = '' } = subject;
        const [timeMs, message] = [this.#clock.wallTime(), text.slice(0, MAX_MESSAGE_CHARACTERS)];
        if (this.#recent.push({ timeMs, level, message, worker, address, shuffle, application }) > KEPT)
          this.#recent.shift();
      };
    return {
      debug: (subject, text) => log.debug(subject, text),
      info: at('info'),
      warn: at('warn'),
      error: at('error'),
    };
  }
}
