import assert from 'node:assert/strict';
import { test } from 'node:test';

import { breakOf, Point, Scale, SCALES, short, stepAxis, valueAxis } from '../src/sweep/scale';

const line = (...values: Point[1][]) => values.map((value, step): Point => [step, value]);

function breaks(lines: Point[][], scale: Scale) {
  const axis = valueAxis(lines, scale);
  return lines.map(points => points.map(point => breakOf(point, axis) ?? '').join());
}

test('a job that diverges leaves the fitted chart, and the others fill it', () => {
  const lines = [line(2, 1, 0.5), line(2, 1.5, 1), line(2, 40, 1e30)];
  const axis = valueAxis(lines, 'fitted');
  assert.ok(axis.at(2) - axis.at(0.5) > 0.9);
  assert.deepEqual(breaks(lines, 'fitted'), [',,', ',,', ',above,above']);
  assert.deepEqual(breaks(lines, 'whole'), [',,', ',,', ',,']);
});

test('it does so too when most jobs diverge', () => {
  const lines = [line(2, 1), line(2, 1e30, 'inf'), line(2, 1e20, 'nan')];
  assert.deepEqual(breaks(lines, 'fitted'), [',', ',above,above', ',above,nan']);
});

test('jobs that differ in size from the start, or learn from zero, all fit', () => {
  assert.deepEqual(breaks([line(1, 2), line(1, 3), line(5e4, 6e4)], 'fitted'), [',', ',', ',']);
  assert.deepEqual(breaks([line(0, 0), line(0, 0), line(0, 0.9)], 'fitted'), [',', ',', ',']);
});

test('what has no place on the axis is a break, never a number', () => {
  assert.deepEqual(breaks([line(1, 'nan', 'inf', '-inf', null)], 'whole'), [',nan,above,below,missing']);
  assert.deepEqual(breaks([line(10, 1, 0, -1)], 'log'), [',,below,below']);
});

test('any two numbers get a few distinct ticks, and both are on the chart', () => {
  const sizes = [0, 5e-324, 1e-300, 1e-7, 0.3, 0.1 + 0.2, 0.99999991, 1, 7, 1e30, Number.MAX_VALUE];
  const numbers = sizes.flatMap(size => [size, -size]);
  for (const scale of SCALES) {
    for (const [a, b] of numbers.flatMap(a => numbers.map(b => [a, b] as const))) {
      const [{ at, ticks }, what] = [valueAxis([line(a), line(b)], scale), `${scale} ${a} ${b}`];
      const shown = [a, b].filter(value => scale !== 'log' || value > 0);
      assert.ok(
        shown.map(at).every(place => place >= 0 && place <= 1),
        what,
      );
      assert.ok(ticks.length <= 8 && ticks.every(Number.isFinite), what);
      assert.equal(new Set(ticks.map(short)).size, ticks.length, what);
    }
  }
});

test('ticks are round, and steps are whole', () => {
  assert.deepEqual(valueAxis([line(0.1, 0.55)], 'whole').ticks, [0.1, 0.2, 0.3, 0.4, 0.5]);
  assert.deepEqual(valueAxis([line(1, 1e-3)], 'log').ticks, [0.001, 0.01, 0.1, 1]);
  assert.deepEqual(stepAxis([line(5, 6, 7)]).ticks, [0, 1, 2]);
});
