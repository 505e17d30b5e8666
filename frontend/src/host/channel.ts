/**
 * The host gives a socket one view of a run, and a page may show that run in several cells. A channel is
 * that one view: it shares the output out, and resumes it after a lost connection.
 */

import { ISignal } from '@lumino/signaling';

import { Outbox } from './outbox';
import { Frame, ISession, ISize } from './wire';

export const HISTORY_BYTES = 4 * 1024 * 1024; // Room for 10,000 coloured lines.

const WINDOW_BYTES = 128 * 1024; // What xterm.js draws in a few frames.
const REPLAY_CHARS = 1024 * 1024; // Past this, a viewer that joins gets a new snapshot from the host.
const REST_MS = 100; // After a skip ahead. In a flood, this is the time that the rest of the page gets.

/** What carries the frames: the page's socket, or a widget's kernel. */
export interface ILink {
  readonly state: 'connecting' | 'open' | 'lost';
  readonly received: ISignal<unknown, Frame>;
  readonly stateChanged: ISignal<unknown, void>;
  send(type: string, fields?: object): void;
}

export interface IViewer {
  readonly readOnly: boolean;
  /** The size that it would like, once it has been laid out. */
  readonly size: ISize | null;
  /** Start over with this text. Both of these resolve once it is drawn. */
  redraw(history: string, truncated: boolean): Promise<void>;
  /** Only the viewer that `answers` may type what the text asks of a terminal. */
  draw(text: string, answers: boolean): Promise<void>;
  /** The run is not on the list, so what it printed since must be read from its log. */
  onMissing(): void;
  onInputRefused(message: string): void;
}

export class Channel {
  private readonly _viewers = new Set<IViewer>();
  private readonly _outbox: Outbox;
  private _sizer: IViewer | null = null;
  private _q: number | undefined;
  private _state: 'detached' | 'attaching' | 'attached' | 'over' = 'detached';
  private _attachedReadOnly = true;
  /** For a viewer that joins later. It is null until the first snapshot, and once it is too long. */
  private _replay: { pieces: string[]; chars: number; truncated: boolean } | null = null;

  constructor(
    private readonly _socket: ILink,
    private readonly _runId: string,
    private readonly _onEmpty: () => void,
  ) {
    this._outbox = new Outbox(write => this._send('write', write));
  }

  join(viewer: IViewer): void {
    this._viewers.add(viewer);
    if (this._replay) {
      void viewer.redraw(this._replay.pieces.join(''), this._replay.truncated);
    } else if (this._q !== undefined) {
      this._q = undefined;
      if (this._state === 'over') {
        return viewer.onMissing();
      }
      this._state = 'detached';
    }
    this._sync();
  }

  leave(viewer: IViewer): void {
    this._viewers.delete(viewer);
    if (this._viewers.size === 0) {
      this._send('detach');
      this._state = 'over';
      this._onEmpty();
    } else {
      this._sync();
      this._sendSize();
    }
  }

  write(viewer: IViewer, text: string): void {
    if (this._sizer !== viewer) {
      this._sizer = viewer;
      this._sendSize();
    }
    this._outbox.add(text);
  }

  onResize(viewer: IViewer): void {
    if (viewer === this._keyboard) {
      this._sendSize();
    }
  }

  onSocketState(): void {
    if (this._state !== 'over') {
      this._state = 'detached';
      this._outbox.close();
      this._sync();
    }
  }

  onFrame(frame: Frame): void {
    if (frame.t === 'ack') {
      this._outbox.acknowledge(frame.seq);
    } else if (frame.t === 'error') {
      this._onError(frame);
    } else if (frame.t === 'snapshot') {
      const isSkip = this._state === 'attached';
      this._redraw(frame.q, (frame.modes ?? '') + frame.history, frame.truncated, isSkip ? REST_MS : 0);
      this._onAttached();
    } else if (frame.t === 'resumed') {
      if (frame.q === this._q) {
        this._onAttached();
      } else {
        this._attach(undefined); // A skip ahead crossed our `attach`.
      }
    } else if (this._state === 'attached') {
      // Before that, these are the last frames of the view that an `attach` is replacing.
      if (frame.t === 'output') {
        this._draw(frame.q, frame.d, frame.r ?? frame.d);
      } else if (frame.t === 'restarted') {
        this._redraw(frame.q, '', false, 0);
      } else if (frame.t === 'exit') {
        this._q = frame.q;
      }
    }
  }

  /** The viewer that typed last, which also sets the size and answers the program's queries. */
  private get _keyboard(): IViewer | undefined {
    const typists = [...this._viewers].filter(viewer => !viewer.readOnly);
    return (
      typists.find(viewer => viewer === this._sizer) ?? typists.find(viewer => viewer.size) ?? typists[0]
    );
  }

  private _sync(): void {
    const isOutdated = this._state === 'attached' && this._attachedReadOnly !== !this._keyboard;
    if (this._socket.state === 'open' && (this._state === 'detached' || isOutdated)) {
      this._attach(this._q);
    }
  }

  private _attach(q: number | undefined): void {
    this._state = 'attaching';
    this._attachedReadOnly = !this._keyboard;
    this._send('attach', {
      q,
      readOnly: this._attachedReadOnly,
      window: WINDOW_BYTES,
      historyBytes: HISTORY_BYTES,
    });
  }

  private _onAttached(): void {
    if (this._state === 'attaching') {
      this._state = 'attached';
      this._sync();
      this._sendSize();
      this._outbox.open();
    }
  }

  private _onError(frame: Extract<Frame, { t: 'error' }>): void {
    if (frame.code === 'HOST_CLOSING') {
      return; // The socket is about to close, and the next host gets it all again.
    }
    if (frame.seq !== undefined) {
      this._outbox.refuse(frame.seq);
      if (frame.code === 'WRITE_FAILED') {
        this._keyboard?.onInputRefused(frame.message);
      }
    } else if (frame.fatal && this._state !== 'over') {
      const hasItAll = this._state === 'attached';
      this._state = 'over';
      if (!hasItAll) {
        [...this._viewers].forEach(viewer => viewer.onMissing());
      }
    }
  }

  private _redraw(q: number, history: string, truncated: boolean, restMs: number): void {
    this._replay = { pieces: [history], chars: history.length, truncated };
    this._pace(q, restMs, viewer => viewer.redraw(history, truncated));
  }

  private _draw(q: number, text: string, withoutQueries: string): void {
    if (this._replay) {
      this._replay.pieces.push(withoutQueries);
      this._replay.chars += withoutQueries.length;
      this._replay = this._replay.chars > REPLAY_CHARS ? null : this._replay;
    }
    const keyboard = this._keyboard;
    this._pace(q, 0, viewer => viewer.draw(viewer === keyboard ? text : withoutQueries, viewer === keyboard));
  }

  private _pace(q: number, restMs: number, draw: (viewer: IViewer) => Promise<void>): void {
    this._q = q;
    const report = () => this._state === 'attached' && this._send('seen', { q });
    void Promise.allSettled([...this._viewers].map(draw)).then(() =>
      restMs ? window.setTimeout(report, restMs) : report(),
    );
  }

  private _sendSize(): void {
    const size = this._keyboard?.size;
    if (size && this._state === 'attached') {
      this._send('resize', size);
    }
  }

  private _send(type: string, fields: object = {}): void {
    this._socket.send(type, { s: this._runId, ...fields });
  }
}

export class Channels {
  private readonly _open = new Map<string, Channel>();

  constructor(private readonly _socket: ILink) {
    _socket.stateChanged.connect(() => this._open.forEach(channel => channel.onSocketState()));
    _socket.received.connect((_, frame) => frame.s && this._open.get(frame.s)?.onFrame(frame));
  }

  /** The run's channel, which lasts until its last viewer leaves. */
  of(session: ISession): Channel {
    const { runId } = session;
    let channel = this._open.get(runId);
    if (!channel) {
      channel = new Channel(this._socket, runId, () => this._open.delete(runId));
      this._open.set(runId, channel);
    }
    return channel;
  }
}
