import assert from 'node:assert/strict';
import { test } from 'node:test';

import { mentionsIn, placeOfUrl, underRoot, visitsIn, whereIs } from '../src/terminal/places';

const places = (text: string) => mentionsIn(text).map(({ path, line, column }) => [path, line, column]);

test('compilers, pytest and tracebacks name places', () => {
  assert.deepEqual(places('src/a.c:12:5: error, see (lib/b.h:3)'), [
    ['src/a.c', 12, 5],
    ['lib/b.h', 3, 1],
  ]);
  assert.deepEqual(places('  File "/p/my app.py", line 7, in main'), [['/p/my app.py', 7, 1]]);
});

test('a time and a web address are no places', () => {
  assert.deepEqual(places('12:30:59 at http://localhost:8000/'), []);
});

test('a file URL may have its line in either way', () => {
  assert.deepEqual(placeOfUrl('file://box/p/a%20b.py#L4'), { path: '/p/a b.py', line: 4, column: 1 });
  assert.deepEqual(placeOfUrl('file:///p/a.py:4:2'), { path: '/p/a.py', line: 4, column: 2 });
  assert.equal(placeOfUrl('javascript:alert(1)'), null);
});

test('a path is taken from the folder of the run, and must be under the root', () => {
  assert.equal(underRoot('../b.py', '/home/me/p/src', '/home/me'), 'p/b.py');
  assert.equal(underRoot('/home/mean/b.py', '/home/me', '/home/me'), null);
});

const foldersOf = (...lines: string[]) =>
  lines.flatMap((line, row) => (line.includes(':2') ? [whereIs(line, row, visitsIn(lines))] : []));
const enter = (folder: string, level = 1) => `make[${level}]: Entering directory '${folder}'`;
const leave = (folder: string, level = 1) => `make[${level}]: Leaving directory '${folder}'`;

test('a line is from the folder that make has entered, until it leaves', () => {
  const lines = [enter('/p/a'), 'x.c:2', enter('/p/a/b', 2), 'y.c:2', leave('/p/a/b', 2)];
  lines.push('make[1]: *** [Makefile:2: all] Error 2', leave('/p/a'), 'make: *** [Makefile:2: all] Error 2');
  assert.deepEqual(foldersOf(...lines), [['/p/a'], ['/p/a/b'], ['/p/a'], ['.']]);
  assert.deepEqual(foldersOf("make: Entering directory `/p/my app'", 'x.c:2'), [['/p/my app']]);
});

test('the end of an output has only the line that leaves', () => {
  assert.deepEqual(foldersOf('x.c:2', leave('/p/a'), 'y.c:2'), [['/p/a'], ['.']]);
});

test('parallel makes give each folder that it may be, and a silent one gives none', () => {
  const own = 'make: *** [Makefile:2: a] Error 2';
  assert.deepEqual(foldersOf(enter('/a'), enter('/b'), 'x.c:2', own), [['/a', '/b'], ['.']]);
  assert.deepEqual(foldersOf('make[1]: *** [Makefile:2: all] Error 1'), [[]]);
});
