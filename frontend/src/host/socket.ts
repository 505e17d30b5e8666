import { URLExt } from '@jupyterlab/coreutils';
import { Signal } from '@lumino/signaling';

import { Api, messageOf, statusOf } from './api';
import { Frame } from './wire';

const PROTOCOL = 2; // As in jupyter_sessions/wire/version.py.
const TAG = '\x01';
const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 3000; // A restarted server is found again about as soon as its kernels are.
const REFUSED_RETRY_MS = 60_000; // A refusal lasts until somebody changes the server.
// A link that died without a word (a laptop's sleep, a dropped VPN) shows within two of these.
const HEARTBEAT_MS = 5000;

/** The page's one WebSocket. It reconnects for as long as the page lives. */
export class Socket {
  readonly received = new Signal<this, Frame>(this);
  readonly stateChanged = new Signal<this, void>(this);
  state: 'connecting' | 'open' | 'lost' = 'connecting';
  /** Set while the server answers, but not with our routes or our protocol. */
  refusal: { status: number; message: string } | null = null;

  private _socket: WebSocket | null = null;
  private _timer = 0;
  private _retryMs = FIRST_RETRY_MS;
  private _silentBeats = 0;
  private readonly _encoder = new TextEncoder();
  private readonly _decoder = new TextDecoder();

  constructor(private readonly _api: Api) {
    window.addEventListener('online', () => this.retry());
    window.addEventListener('focus', () => this.retry()); // Perhaps back from logging in again.
    this._connect();
  }

  /** A frame is dropped while the socket is not open. Its sender repeats what matters on `stateChanged`. */
  send(type: string, fields: object = {}): void {
    if (this.state === 'open') {
      this._socket?.send(this._encoder.encode(TAG + JSON.stringify({ t: type, v: 3, ...fields })));
    }
  }

  retry(): void {
    if (!this._socket) {
      this._connect();
    }
  }

  private _connect(): void {
    const { WebSocket, wsUrl, token, appendToken } = this._api.settings;
    const login = appendToken && token ? `?token=${encodeURIComponent(token)}` : '';
    const socket = (this._socket = new WebSocket(URLExt.join(wsUrl, 'api/terminal/ws') + login));
    socket.binaryType = 'arraybuffer';
    socket.onmessage = event => this._onMessage(event.data as ArrayBuffer);
    socket.onclose = () => this._onLost();
    this._silentBeats = -4; // A handshake may take longer than a ping.
    this._schedule(() => this._beat(), HEARTBEAT_MS);
  }

  private _onMessage(data: ArrayBuffer): void {
    this._silentBeats = 0;
    const frame = JSON.parse(this._decoder.decode(new Uint8Array(data, TAG.length))) as Frame;
    if (frame.t === 'hello' && frame.protocol !== PROTOCOL) {
      const message =
        'jupyter-sessions was upgraded. Restart the server and reload this page; sessions go on.';
      this.refusal = { status: 409, message };
      this._onLost();
      this.stateChanged.emit();
    } else if (frame.t === 'hello') {
      this.state = 'open';
      this.refusal = null;
      this._retryMs = FIRST_RETRY_MS;
      this.stateChanged.emit();
    } else {
      this.received.emit(frame);
    }
  }

  private _beat(): void {
    if (++this._silentBeats > 2) {
      this._onLost();
    } else {
      this.send('ping');
      this._schedule(() => this._beat(), HEARTBEAT_MS);
    }
  }

  private _onLost(): void {
    if (this._socket) {
      this._socket.onmessage = this._socket.onclose = null;
      this._socket.close();
      this._socket = null;
    }
    this._schedule(() => this._connect(), this._retryMs);
    this._retryMs = Math.min(this._retryMs * 2, LAST_RETRY_MS);
    if (this.state !== 'open') {
      void this._askWhy();
    }
    if (this.state !== 'lost') {
      this.state = 'lost';
      this.stateChanged.emit();
    }
  }

  /** A browser does not say why a handshake failed. */
  private async _askWhy(): Promise<void> {
    try {
      await this._api.check();
    } catch (error) {
      const status = statusOf(error);
      if ((status === 403 || status === 404) && this.state !== 'open') {
        this.refusal = { status, message: messageOf(error) };
        this.stateChanged.emit();
        if (!this._socket) {
          this._schedule(() => this._connect(), REFUSED_RETRY_MS);
        }
      }
    }
  }

  private _schedule(callback: () => void, delay: number): void {
    window.clearTimeout(this._timer);
    this._timer = window.setTimeout(callback, delay);
  }
}
