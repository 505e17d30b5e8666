import assert from 'node:assert/strict';
import { test } from 'node:test';

import { IKeyContext, ownerOf } from '../src/terminal/keys';

function owner(event: Partial<KeyboardEvent>, context: Partial<IKeyContext> = {}) {
  const typing = {
    isTyping: true,
    canInterrupt: true,
    isFullScreen: false,
    hasSelection: false,
    isMac: false,
  };
  return ownerOf(event as KeyboardEvent, { ...typing, ...context });
}

test('Ctrl+C interrupts unless there is a selection to copy', () => {
  assert.equal(owner({ key: 'c', ctrlKey: true }), 'program');
  assert.equal(owner({ key: 'c', ctrlKey: true }, { hasSelection: true }), 'page');
  assert.equal(owner({ key: 'с', keyCode: 67, ctrlKey: true }, { isTyping: false }), 'program');
});

test('a full-screen program gets Escape and Ctrl+F', () => {
  assert.equal(owner({ key: 'f', ctrlKey: true }), 'find');
  assert.equal(owner({ key: 'f', ctrlKey: true }, { isFullScreen: true }), 'program');
  assert.equal(owner({ key: 'Escape' }), 'program');
  assert.equal(owner({ key: 'Escape' }, { isTyping: false }), 'leave');
});
