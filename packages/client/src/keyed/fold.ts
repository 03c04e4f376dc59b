import { ShoalError } from '#common/errors';
import { ResultCheck, sameMemory } from './result-check.ts';

/** Wraps a caller's `combine` or `reduce`, to refuse a result that is not the merged value. */
export function checkedFold<V>(name: string, fold: (a: V, b: V) => V): (a: V, b: V) => V {
  const results = new ResultCheck(name);
  /** The watched result, while one merge after another changes it in place. */
  let growing: object | undefined;
  return (a, b) => {
    if (growing && !sameMemory(growing, a)) results.accept(growing);
    growing = undefined;
    const result = fold(a, b);
    if (result === undefined && a !== undefined && b !== undefined)
      throw new ShoalError(
        'INVALID_ARGUMENT',
        `${name} must return the merged value, and it returned nothing`,
      );
    if (typeof result !== 'object' || result === null) return result;
    if (!sameMemory(result, a) && !sameMemory(result, b)) results.check(result);
    else if (results.isWatched(result)) growing = result;
    return result;
  };
}
