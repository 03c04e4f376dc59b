import type { Act } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import type { Catalog } from '../state/catalog.ts';
import { FOLDERS } from './archive.ts';
import { type LogParts, TimedLog } from './timed-log.ts';

const MAX_CHARACTERS = 1000;
const SECRET = /token|secret|password|credential/i;
/** A decommission is followed by repeating its call, which is no new act. */
const REPEAT_MS = 60_000;

/** Who did what as an admin. Refusals are only in the audit log, so that a tenant cannot crowd these out. */
export class Acts extends TimedLog<'Act'> {
  readonly #clock: Clock;
  readonly #catalog: Catalog;
  #last: Act | undefined;

  constructor(parts: LogParts, clock: Clock, catalog: Catalog) {
    super('Act', FOLDERS.acts, parts);
    this.#clock = clock;
    this.#catalog = catalog;
  }

  /** Gives what to call when the act is done, or has failed. */
  begin(user: string, action: string, request: object): (failure?: string) => void {
    const { shuffle = '', application = '' } = request as { shuffle?: string; application?: string };
    const owner = this.#catalog.shuffles.get(shuffle)?.shape.application ?? application;
    return (failure = '') => {
      // A value that was refused may be a secret, meant for a setting that cannot be changed here.
      const hidden = failure !== '' && action === 'SetSetting';
      const shown = (name: string, value: unknown): unknown =>
        value === null || SECRET.test(name) || (hidden && name === 'value') ? undefined : value;
      const act = {
        timeMs: Math.floor(this.#clock.wallTime()),
        user,
        action,
        request: JSON.stringify(request, shown).slice(0, MAX_CHARACTERS),
        failure: hidden ? 'the setting or its value was refused' : failure.slice(0, MAX_CHARACTERS),
        application: owner,
      };
      if (!this.#repeats(act)) this.add(act);
      this.#last = act;
    };
  }

  #repeats(act: Act): boolean {
    const last = this.#last;
    if (!last || act.action !== 'Decommission' || act.timeMs - last.timeMs > REPEAT_MS) return false;
    return (['user', 'action', 'request', 'failure'] as const).every((field) => act[field] === last[field]);
  }
}
