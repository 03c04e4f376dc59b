import { messageOf } from '#common/errors';

export interface Finding {
  readonly result: 'ok' | 'warning' | 'failed';
  readonly check: string;
  readonly detail: string;
}

/** What a check saw, or a warning. It fails by throwing. */
export type Verdict = string | { readonly warning: string };

export async function attempt(check: string, step: () => Verdict | Promise<Verdict>): Promise<Finding> {
  try {
    const verdict = await step();
    return typeof verdict === 'string'
      ? { result: 'ok', check, detail: verdict }
      : { result: 'warning', check, detail: verdict.warning };
  } catch (error) {
    return { result: 'failed', check, detail: messageOf(error) };
  }
}

/** A daemon has a descriptor for each connection, and takes up to `rss.limit.connections`. */
export function judgeDescriptors(limit: number, connections: number): Verdict {
  if (limit === 0) return { warning: 'this system does not say what its limit on open files is' };
  if (limit >= connections + 1024) return `up to ${limit} open files`;
  const advice = `raise it to ${connections + 1024} ("ulimit -n", or LimitNOFILE), or lower rss.limit.connections`;
  return { warning: `only ${limit} open files, for up to ${connections} connections: ${advice}` };
}
