import { getEventListeners } from 'node:events';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { settle } from '../../../../test/support/property.ts';
import { systemClock } from '../../src/runtime/clock.ts';
import { coalesce, deferred, type Deferred, Wakeup } from '../../src/runtime/waiting.ts';

/** The running clock's own timer ends shortly after its last use. */
async function timersLeft(): Promise<number> {
  await vi.advanceTimersByTimeAsync(1000);
  return vi.getTimerCount();
}

describe('coalesce', () => {
  function manualTask(): { runs: Deferred<string>[]; ask: () => Promise<string> } {
    const runs: Deferred<string>[] = [];
    return { runs, ask: coalesce(() => runs[runs.push(deferred()) - 1]!.promise) };
  }

  it('gives those who ask during a run the next one, which starts only after it', async () => {
    const { runs, ask } = manualTask();
    const early = [ask(), ask()];
    await settle();
    const late = [ask(), ask()];
    await settle();
    expect(runs).toHaveLength(1);
    runs[0]!.resolve('first');
    await settle();
    runs[1]!.resolve('second');
    expect(await Promise.all([...early, ...late])).toEqual(['first', 'first', 'second', 'second']);
    expect(runs).toHaveLength(2);
  });

  it('fails only the callers of the run that failed', async () => {
    const { runs, ask } = manualTask();
    const early = ask();
    await settle();
    const late = ask();
    runs[0]!.reject(new Error('broken'));
    await expect(early).rejects.toThrow('broken');
    await settle();
    runs[1]!.resolve('mended');
    expect(await late).toBe('mended');
  });
});

describe('Wakeup', () => {
  beforeEach(() => void vi.useFakeTimers());
  afterEach(() => void vi.useRealTimers());

  it('wakes all who wait, leaves no timer, and is not remembered for later ones', async () => {
    const wakeup = new Wakeup({ ...systemClock });
    const waits = [wakeup.wait(100), wakeup.wait(Infinity)];
    wakeup.notify();
    expect(await Promise.all(waits)).toEqual([true, true]);
    expect(await timersLeft()).toBe(0);
    const later = wakeup.wait(100);
    await vi.advanceTimersByTimeAsync(100);
    expect(await later).toBe(false);
  });

  it('keeps one deadline through wake-ups that do not meet the condition', async () => {
    const wakeup = new Wakeup({ ...systemClock });
    const outcome = vi.fn();
    void wakeup.until(() => false, 100).then(outcome);
    await vi.advanceTimersByTimeAsync(99);
    wakeup.notify();
    await settle();
    expect(outcome).not.toHaveBeenCalled();
    await vi.advanceTimersByTimeAsync(1);
    expect(outcome).toHaveBeenCalledWith(false);
  });

  it('looks at the condition once more at the deadline', async () => {
    let ready = false;
    const waiting = new Wakeup({ ...systemClock }).until(() => ready, 100);
    ready = true;
    await vi.advanceTimersByTimeAsync(100);
    expect(await waiting).toBe(true);
  });

  it('throws when its signal aborts, and leaves no timer or listener', async () => {
    const controller = new AbortController();
    const waiting = new Wakeup({ ...systemClock }).wait(60_000, controller.signal);
    controller.abort('enough');
    await expect(waiting).rejects.toMatchObject({ code: 'ABORTED', cause: 'enough' });
    expect(await timersLeft()).toBe(0);
    expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
  });
});
