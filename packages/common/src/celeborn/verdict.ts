/** Gives the value of another key of the same file, by its present name. */
export type Neighbours = (key: string) => string | undefined;

/** A setting that Shoal has too. The key has no `rss.`, and the value is as it would be typed. */
export interface Carried {
  readonly kind: 'carried over';
  readonly key: string;
  readonly value: string;
  readonly note?: string | undefined;
}

export interface Dropped {
  /** `unknown` is for a key that Celeborn itself does not have. */
  readonly kind: 'not needed' | 'unsupported' | 'unknown';
  readonly why: string;
}

/** What becomes of one of Celeborn's settings. */
export type Verdict = Carried | Dropped;

export function carried(key: string, value: string, note?: string): Carried {
  return { kind: 'carried over', key, value, note };
}

export function notNeeded(why: string): Dropped {
  return { kind: 'not needed', why };
}

export function unsupported(why: string): Dropped {
  return { kind: 'unsupported', why };
}

export function unknown(why: string): Dropped {
  return { kind: 'unknown', why };
}
