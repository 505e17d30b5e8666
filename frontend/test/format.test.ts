import assert from 'node:assert/strict';
import { test } from 'node:test';

import { MIME_TYPE, readView, withDisplay } from '../src/cell/format';

test('a view of another version, or with a malformed id, is not read', () => {
  assert.equal(readView({ [MIME_TYPE]: { version: 2, runId: 'a' } }), null);
  assert.equal(readView({ [MIME_TYPE]: { version: 1, runId: '../a' } }), null);
});

test('a later display keeps the fields that we do not know', () => {
  const saved = { 'text/plain': 'old', [MIME_TYPE]: { version: 1, runId: 'a', later: 7 } };
  assert.deepEqual(withDisplay(saved, 'b', { data: { 'text/plain': 'new' }, finished: true }), {
    'text/plain': 'new',
    [MIME_TYPE]: { version: 1, runId: 'b', later: 7, finished: true },
  });
});
