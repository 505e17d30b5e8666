import assert from 'node:assert/strict';
import { test } from 'node:test';

import { mentionsIn, placeOfUrl, underRoot } from '../src/terminal/places';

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
