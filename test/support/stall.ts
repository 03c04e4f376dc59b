/** Holds this thread's event loop, as a long computation would, without taking a core from other tests. */
export function stall(durationMs: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, durationMs);
}
