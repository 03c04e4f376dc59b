import { inspect } from 'node:util';
import { ShoalError } from '#common/errors';
import { ignore } from '#common/runtime/waiting';

export function isPromise(value: unknown): value is PromiseLike<unknown> {
  return (
    typeof value === 'object' && typeof (value as Partial<PromiseLike<unknown>> | null)?.then === 'function'
  );
}

export function refusePromise(name: string, promise: PromiseLike<unknown>): never {
  // Nobody else will await it, and its rejection would end the process.
  promise.then(ignore, ignore);
  throw new ShoalError('INVALID_ARGUMENT', `${name} must not be async: it returned a promise`);
}

function memoryOf(value: object): object {
  return ArrayBuffer.isView(value) ? value.buffer : value;
}

function offsetOf(value: object): number {
  return ArrayBuffer.isView(value) ? value.byteOffset : 0;
}

export function sameMemory(value: object, other: unknown): boolean {
  if (typeof other !== 'object' || other === null) return false;
  return memoryOf(value) === memoryOf(other) && offsetOf(value) === offsetOf(other);
}

/**
 * Checks the results of a caller's function, of which many are held at once. One that overwrites its last result
 * would change them all. It does so from the start, so the watch for that ends at the first two separate results.
 */
export class ResultCheck {
  readonly #name: string;
  #watching = true;
  #first: { readonly memory: WeakRef<object>; readonly offset: number; looks: string } | undefined;

  constructor(name: string) {
    this.#name = name;
  }

  check(result: object): void {
    if (isPromise(result)) refusePromise(this.#name, result);
    // An empty view starts where its neighbour does.
    if (!this.#watching || (ArrayBuffer.isView(result) && result.byteLength === 0)) return;
    const first = this.#first;
    if (!first)
      this.#first = {
        memory: new WeakRef(memoryOf(result)),
        offset: offsetOf(result),
        looks: looksOf(result),
      };
    else if (!this.isWatched(result)) this.#watching = false;
    else if (first.looks !== looksOf(result)) {
      const fault = `${this.#name} overwrote the object that it returned before, which is still in use`;
      throw new ShoalError('INVALID_ARGUMENT', `${fault}: return a new one each time`);
    }
  }

  isWatched(value: object): boolean {
    const first = this.#watching ? this.#first : undefined;
    return first?.memory.deref() === memoryOf(value) && first.offset === offsetOf(value);
  }

  /** The watched result has been changed by right, and must now stay as it is. */
  accept(watched: object): void {
    this.#first!.looks = looksOf(watched);
  }
}

function looksOf(value: object): string {
  return inspect(value, { customInspect: false });
}
