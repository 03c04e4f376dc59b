import { getSystemErrorMap } from 'node:util';
import { ShoalError, hasCode, messageOf } from '../errors.ts';

/** Runs `action`, and words a system error as `cannot <what>: <reason>`, in terms of the user's own paths. */
export async function explainingFailure<T>(what: string, action: () => Promise<T>): Promise<T> {
  try {
    return await action();
  } catch (error) {
    if (error instanceof ShoalError || !(error instanceof Error) || !('errno' in error)) throw error;
    const reason = getSystemErrorMap().get(Number(error.errno))?.[1] ?? messageOf(error);
    const code = hasCode(error, 'ENOSPC', 'EDQUOT') ? 'NO_CAPACITY' : 'INVALID_ARGUMENT';
    throw new ShoalError(code, `cannot ${what}: ${reason}`, { cause: error });
  }
}
