import { presentName } from '#common/celeborn/former-names';
import { translate } from '#common/celeborn/translate';
import { type Dropped, notNeeded, type Verdict } from '#common/celeborn/verdict';
import { hasCode, messageOf } from '#common/errors';
import type { Entry } from '#common/settings/entries';
import { Problems } from '#common/settings/problems';

/** The `celeborn.` keys of one file, under their present names. */
export class CelebornSettings {
  readonly #entries = new Map<string, Entry>();

  /** As in Celeborn, a present name beats a former one, and otherwise the last line counts. */
  constructor(entries: readonly Entry[]) {
    const isPresent = ({ name }: Entry): boolean => name.endsWith(`celeborn.${presentName(name)}`);
    for (const entry of entries) {
      const key = presentName(entry.name);
      const earlier = this.#entries.get(key);
      if (!earlier || isPresent(entry) || !isPresent(earlier)) this.#entries.set(key, entry);
    }
  }

  get keys(): string[] {
    return [...this.#entries.keys()];
  }

  get(key: string): string | undefined {
    return this.#entries.get(key)?.text;
  }

  /** The verdict on an entry that another one overrides. */
  overridden(entry: Entry): Dropped | undefined {
    const winner = this.#entries.get(presentName(entry.name))!;
    if (winner === entry) return undefined;
    return notNeeded(`${winner.name === entry.name ? 'a later line' : winner.name} overrides it`);
  }

  /** Judges each key on its own. Throws with every value that is malformed. */
  verdicts(): Map<string, Verdict> {
    const problems = new Problems();
    const verdicts = new Map<string, Verdict>();
    for (const [key, { name, text, source }] of this.#entries) {
      try {
        verdicts.set(key, translate(key, text, this.get.bind(this)));
      } catch (error) {
        if (!hasCode(error, 'INVALID_CONFIG')) throw error;
        problems.add(`${source}: ${name} is ${JSON.stringify(text)}: ${messageOf(error)}`);
      }
    }
    problems.throwIfAny();
    return verdicts;
  }
}
