import { expect, it } from 'vitest';
import { type CommitDecision, WinnerLog } from '../../src/state/winner-log.ts';

function commit(log: WinnerLog, attempt: string, fingerprint = 'same', allowChange = false): CommitDecision {
  const verdict = log.decide({ shuffle: 'shuffle', map: 3, attempt, fingerprint, allowChange });
  if (verdict.entry) log.append(verdict.entry);
  return verdict;
}

function withLostWinner(): WinnerLog {
  const log = new WinnerLog();
  log.append({ ...commit(log, 'first').entry!, lost: true });
  return log;
}

it('lets the first commit win, and repeats each outcome without a new entry', () => {
  const log = new WinnerLog();
  const attempts = ['first', 'second', 'first', 'second'];
  expect(attempts.map((attempt) => commit(log, attempt, attempt, true).won)).toEqual([
    true,
    false,
    true,
    false,
  ]);
  expect([log.entries.length, log.committed, log.highestMap]).toEqual([1, 1, 3]);
});

it('does not bring a lost winner back when its commit is repeated', () => {
  const log = withLostWinner();
  expect(commit(log, 'first')).toEqual({ won: true });
  expect([log.committed, log.lostMaps(), log.standing()]).toEqual([0, [3], []]);
});

it('replaces a lost winner by one rerun with the same records', () => {
  const log = withLostWinner();
  expect(commit(log, 'second')).toMatchObject({ won: true, changed: false });
  expect(commit(log, 'third').won).toBe(false);
  expect([log.committed, log.lostMaps()]).toEqual([1, []]);
});

it('takes other records only when allowed to', () => {
  const log = withLostWinner();
  expect(() => commit(log, 'second', 'other')).toThrow(expect.objectContaining({ code: 'OUTPUT_CHANGED' }));
  expect(log.lostMaps()).toEqual([3]);
  expect(commit(log, 'second', 'other', true)).toMatchObject({ won: true, changed: true });
});

it("does not let a late report of loss stand for the rerun's winner", () => {
  const log = withLostWinner();
  commit(log, 'second');
  expect(log.entries.map((entry) => log.stands(entry))).toEqual([false, false, true]);
});
