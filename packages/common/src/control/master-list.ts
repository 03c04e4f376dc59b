/** What a master of a group says with each answer. */
export interface Directions {
  /** A master that does not lead names the leader, if it knows it. */
  readonly leader?: string | undefined;
  readonly masters: readonly string[];
}

const MAX_LEARNED = 16;

/** The masters that a client knows, and the one to try now. There is no I/O here. */
export class MasterList {
  readonly #configured: readonly string[];
  /** The one that was named most lately comes last. */
  readonly #learned = new Set<string>();
  #current: string;

  constructor(configured: readonly string[]) {
    this.#configured = configured;
    this.#current = configured[0]!;
  }

  get current(): string {
    return this.#current;
  }

  get all(): string[] {
    return [...this.#configured, ...[...this.#learned].sort()];
  }

  learn(masters: readonly string[]): void {
    for (const master of masters.filter((one) => !this.#configured.includes(one))) {
      this.#learned.delete(master);
      this.#learned.add(master);
    }
    for (const oldest of this.#learned) if (this.#learned.size > MAX_LEARNED) this.#learned.delete(oldest);
  }

  /** Many calls may report one failure, and only the first moves on. */
  failed(master: string, leader: string | undefined): void {
    if (master !== this.#current) return;
    const { all } = this;
    this.#current = leader ?? all[(all.indexOf(master) + 1) % all.length]!;
  }
}
