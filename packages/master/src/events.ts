import type { Logger } from 'pino';
import type { Event } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { LogModule } from '#common/settings/log-rules';
import { FOLDERS } from './history/archive.ts';
import { type LogParts, TimedLog } from './history/timed-log.ts';
import type { Catalog } from './state/catalog.ts';

const MAX_MESSAGE_CHARACTERS = 1000;

type Subject = Partial<Pick<Event, 'worker' | 'address' | 'shuffle' | 'application' | 'applicationKey'>> &
  Record<string, unknown>;

export type Log = Record<'debug' | 'info' | 'warn' | 'error', (subject: Subject, message: string) => void>;

/** What the master has had to say, whatever the levels of its log. */
export class Events extends TimedLog<'Event'> {
  readonly #clock: Clock;
  readonly #catalog: Catalog;

  constructor(parts: LogParts, clock: Clock, catalog: Catalog) {
    super('Event', FOLDERS.events, parts);
    this.#clock = clock;
    this.#catalog = catalog;
  }

  newestFirst(): Event[] {
    return this.all().reverse();
  }

  note(module: LogModule, level: Exclude<keyof Log, 'debug'>, subject: Subject, text: string): void {
    const { worker = '', address = '', shuffle = '', application = '' } = subject;
    const applicationKey =
      subject.applicationKey ?? this.#catalog.shuffles.get(shuffle)?.shape.application ?? '';
    const [timeMs, message] = [Math.floor(this.#clock.wallTime()), text.slice(0, MAX_MESSAGE_CHARACTERS)];
    this.add({ timeMs, level, message, worker, address, shuffle, application, applicationKey, module });
  }

  /** A log whose lines above `debug` are events too. */
  tap(log: Logger, module: LogModule): Log {
    const at =
      (level: Exclude<keyof Log, 'debug'>): Log['info'] =>
      (subject, text) => {
        log[level](subject, text);
        this.note(module, level, subject, text);
      };
    return {
      debug: (subject, text) => log.debug(subject, text),
      info: at('info'),
      warn: at('warn'),
      error: at('error'),
    };
  }
}
