/** Things that several attachments use, each closed when its last user lets go. */
export class Shared<T extends { close(): void }> {
  readonly #entries = new Map<string, { readonly value: T; users: number }>();

  /** `release` must be called once. */
  acquire(key: string, make: () => T): { value: T; release: () => void } {
    const entry = this.#entries.get(key) ?? { value: make(), users: 0 };
    this.#entries.set(key, entry);
    entry.users++;
    const release = (): void => {
      if (--entry.users > 0) return;
      this.#entries.delete(key);
      entry.value.close();
    };
    return { value: entry.value, release };
  }
}
