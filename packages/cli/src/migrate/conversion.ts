import type { Verdict } from '#common/celeborn/verdict';

/** One line of the report. It holds no value but those that carry over, since any other may be a secret. */
export interface Finding {
  readonly name: string;
  readonly kind: Verdict['kind'];
  readonly detail: string;
}

export interface NewFile {
  readonly name: string;
  readonly content: string | Buffer;
  readonly mode?: number;
}

/** What one of Celeborn's files becomes. */
export interface Conversion {
  readonly source: string;
  readonly files: readonly NewFile[];
  readonly findings: readonly Finding[];
  /** What the operator must do or know, beyond single keys. */
  readonly notes: readonly string[];
}

/** `prefix` stands before a key of Shoal's in the file that is written. */
export function findingOf(name: string, verdict: Verdict, prefix: string): Finding {
  if (verdict.kind !== 'carried over') return { name, kind: verdict.kind, detail: verdict.why };
  const { kind, key, value, note } = verdict;
  return { name, kind, detail: `${prefix}${key} ${value}${note ? ` (${note})` : ''}` };
}
