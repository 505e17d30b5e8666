import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Channel, ILink, IViewer } from '../src/host/channel';

function attached() {
  const sent: Record<string, unknown>[] = [];
  const link = { state: 'open', send: (t: string, fields: object) => sent.push({ t, ...fields }) };
  const channel = new Channel(link as unknown as ILink, 'run', () => {});
  const viewer = () => {
    const shown = { text: '' };
    const view = {
      readOnly: false,
      size: null,
      redraw: async (history: string) => void (shown.text = history),
      draw: async (text: string) => void (shown.text += text),
    } as unknown as IViewer;
    channel.join(view);
    return { view, shown };
  };
  const first = viewer();
  channel.onFrame({ t: 'snapshot', s: 'run', q: 1, history: 'a', truncated: false });
  return { channel, sent, first, viewer };
}

test('only what was not acknowledged is typed again after a lost connection', () => {
  const { channel, sent, first } = attached();
  channel.write(first.view, 'one');
  channel.write(first.view, 'two');
  channel.onFrame({ t: 'ack', s: 'run', seq: 1 });
  sent.length = 0;
  channel.onSocketState();
  channel.onFrame({ t: 'resumed', s: 'run', q: 1 });
  assert.deepEqual(
    sent.map(({ t, q, d }) => [t, q ?? d]),
    [
      ['attach', 1],
      ['write', 'two'],
    ],
  );
});

test('a second viewer gets the output so far, without its queries', () => {
  const { channel, first, viewer } = attached();
  channel.onFrame({ t: 'output', s: 'run', q: 6, d: 'b\x1b[6n', r: 'b' });
  assert.deepEqual([first.shown.text, viewer().shown.text], ['ab\x1b[6n', 'ab']);
});

test('after much output, a second viewer asks the host for a snapshot', () => {
  const { channel, sent, viewer } = attached();
  channel.onFrame({ t: 'output', s: 'run', q: 9_000_000, d: 'x'.repeat(2_000_000) });
  viewer();
  assert.deepEqual([sent.at(-1)?.t, sent.at(-1)?.q], ['attach', undefined]);
});
