import { expect, it } from 'vitest';
import { EngineAttempts } from '../../src/healing/engine-attempts.ts';

it('gives a verification the union of what was queued since the last one', () => {
  const engine = new EngineAttempts();
  engine.queue(['a', 'b']);
  engine.queue(['b', 'c']);
  const first = engine.take();
  engine.queue(['d']);
  expect([[...first], [...engine.take()], [...engine.take()]]).toEqual([['a', 'b', 'c'], ['d'], []]);
});

it('refuses the whole of a caller that would overfill the verification, and takes it for the next', () => {
  const engine = new EngineAttempts(3);
  engine.queue(['a', 'b']);
  expect(() => engine.queue(['c', 'd'])).toThrow(expect.objectContaining({ code: 'UNAVAILABLE' }));
  engine.queue(['a', 'b', 'e']);
  expect([...engine.take()]).toEqual(['a', 'b', 'e']);
  engine.queue(['c', 'd']);
  expect([...engine.take()]).toEqual(['c', 'd']);
});

it('reports a loss once, and remembers only the latest losses', () => {
  const engine = new EngineAttempts(3);
  expect(engine.noteLost(['a', 'b'])).toEqual(['a', 'b']);
  expect(engine.noteLost(['b', 'c', 'd'])).toEqual(['c', 'd']);
  expect(engine.noteLost(['a', 'd'])).toEqual(['a']);
});
