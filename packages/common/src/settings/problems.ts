import { hasCode, messageOf, ShoalError } from '../errors.ts';

/** Settings that are refused, for each of these reasons. */
class SettingsError extends ShoalError {
  readonly problems: readonly string[];

  constructor(problems: readonly string[]) {
    const numbered = problems.map((problem, index) => `(${index + 1}) ${problem}`);
    super(
      'INVALID_CONFIG',
      problems.length === 1
        ? problems[0]!
        : `the settings have ${problems.length} errors: ${numbered.join(' ')}`,
    );
    this.problems = problems;
  }
}

/** Gathers what is wrong with some settings, so that one run shows all of it. */
export class Problems {
  readonly #found = new Set<string>();

  get all(): string[] {
    return [...this.#found];
  }

  add(problem: string): void {
    this.#found.add(problem);
  }

  /** Notes a refusal of settings. Any other error is thrown again. */
  note(error: unknown): void {
    if (!hasCode(error, 'INVALID_CONFIG')) throw error;
    for (const problem of error instanceof SettingsError ? error.problems : [messageOf(error)])
      this.add(problem);
  }

  /** Gives undefined if the step refuses the settings. */
  attempt<T>(step: () => T): T | undefined {
    try {
      return step();
    } catch (error) {
      this.note(error);
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.#found.size > 0) throw new SettingsError(this.all);
  }
}
