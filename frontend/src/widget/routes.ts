/** The two ways from a widget to its session: straight to the Jupyter server, or through the kernel. */

import type { AnyModel } from '@anywidget/types';
import { Kernel, ServerConnection } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import { Api } from '../host/api';
import { ILink } from '../host/channel';
import { Frame } from '../host/wire';

const BUSY_MS = 1000;

/** The server of this page, if it has that run. What goes this way does not wait for a running cell. */
export async function serverOf(runId: string): Promise<Api | null> {
  if (!document.getElementById('jupyter-config-data')) {
    return null; // As in VS Code and Colab.
  }
  const api = new Api(ServerConnection.makeSettings());
  return (await api.find(runId).catch(() => null)) && api;
}

/** Calls back when the widget's kernel ends or restarts, where the page tells. Returns how to stop listening. */
export function onKernelGone(model: AnyModel, callback: () => void): () => void {
  const { kernel } = (model.widget_manager ?? {}) as { kernel?: Partial<Kernel.IKernelConnection> | null };
  const onStatus = (_: unknown, status: Kernel.Status) =>
    ['restarting', 'autorestarting', 'starting', 'dead'].includes(status) && callback();
  kernel?.statusChanged?.connect(onStatus);
  kernel?.disposed?.connect(callback);
  return () => {
    kernel?.statusChanged?.disconnect(onStatus);
    kernel?.disposed?.disconnect(callback);
  };
}

export class KernelLink implements ILink {
  readonly state = 'open';
  readonly received = new Signal<this, Frame>(this);
  readonly stateChanged = new Signal<this, void>(this);

  private readonly _view = UUID.uuid4();
  private _timer = 0;

  /** `notice` is shown while what has been sent waits for the kernel. */
  constructor(
    private readonly _model: AnyModel,
    private readonly _notice: HTMLElement,
  ) {
    _notice.hidden = true;
    _notice.setAttribute('role', 'alert');
    _notice.textContent = 'The kernel is busy. Keys and buttons here take effect when its cell has ended.';
    _model.on('msg:custom', this._onMessage);
  }

  dispose(): void {
    this._model.off('msg:custom', this._onMessage);
  }

  send(type: string, fields: object = {}): void {
    if (type !== 'seen') {
      this._model.send({ ...fields, t: type, view: this._view });
      this.ping();
    }
  }

  ping(): void {
    if (!this._timer) {
      this._timer = window.setTimeout(() => (this._notice.hidden = false), BUSY_MS);
      this._model.send({ t: 'ping' });
    }
  }

  private readonly _onMessage = (frame: Frame & { view?: string }): void => {
    if (frame.t === 'pong') {
      window.clearTimeout(this._timer);
      this._timer = 0;
      this._notice.hidden = true;
    } else if (frame.view === this._view) {
      this.received.emit(frame);
    }
  };
}
