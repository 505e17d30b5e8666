/** `Session.widget()`: the cell's terminal and channel, with no JupyterLab around them. */

import type { AnyModel } from '@anywidget/types';

import { Api, messageOf } from '../host/api';
import { Channel, Channels, IViewer } from '../host/channel';
import { Socket } from '../host/socket';
import { IScreen, ISession, ISize } from '../host/wire';
import { ignoreHeldEnter } from '../key-repeat';
import { Claim } from '../terminal/claim';
import { IScreenOwner, Screen } from '../terminal/screen';
import { isTyping } from '../terminal/typing';
import { mayWantKeys, Want, wantOf } from '../terminal/wants';
import { KernelLink, serverOf } from './routes';

interface IState extends Pick<IScreen, 'session' | 'prompt' | 'readsKeys'> {
  readOnly: boolean;
  isLive: boolean;
  /** The label of the button that runs it again, and whether there is anything for it to do. */
  again: [string, boolean];
  html: string;
}

const page = window as { jupyterSessionsChannels?: Channels }; // Each widget loads this module anew.

export class WidgetTerminal implements IViewer, IScreenOwner {
  readonly label = 'Terminal. Press Ctrl+M to leave it.';
  readonly maxRows = 24;
  size: ISize | null = null;

  private readonly _bar: HTMLElement;
  private readonly _status: HTMLElement;
  private readonly _hint: HTMLElement;
  private readonly _stop: HTMLButtonElement;
  private readonly _again: HTMLButtonElement;
  private readonly _note: HTMLElement;
  private readonly _standIn: HTMLElement;
  private readonly _inside: HTMLElement;
  private readonly _themeWatcher = new MutationObserver(() => this._configure());
  private readonly _kernel: KernelLink;
  private readonly _screen: Screen;
  private readonly _route: Promise<Channels>;
  private _api: Api | null = null;
  private _channel: Channel | null = null;
  private _runId: string | null = null;
  private _isCut = false;
  private _claim: Claim | null = null;
  /** Whether the next run that it shows was started here, by its cell or its button. */
  private _expectsKeys = false;

  constructor(
    private readonly _model: AnyModel,
    private readonly _node: HTMLElement,
  ) {
    _node.classList.add('jp-Sessions-widget');
    _node.tabIndex = -1;
    _node.dataset.lmSuppressShortcuts = 'true';
    this._bar = add(_node, 'div', 'jp-Sessions-widgetBar');
    this._status = add(this._bar, 'span', 'jp-Sessions-widgetStatus');
    this._status.setAttribute('role', 'status');
    this._hint = add(this._bar, 'span', 'jp-Sessions-widgetHint');
    this._stop = this._button('Stop', () => this._onStop());
    this._again = this._button('Run again', () => {
      this._expectsKeys = true;
      this._kernel.send('again', { s: this._runId });
    });
    this._note = add(_node, 'div', 'jp-Sessions-widgetNote');
    this._kernel = new KernelLink(_model, add(_node, 'div', 'jp-Sessions-widgetBusy'));
    this._standIn = add(_node, 'div', 'jp-Sessions-standIn');
    // Each copy of xterm.js on a page numbers its style sheets from 1, so ours are kept apart.
    const shadow = add(_node, 'div', 'jp-Sessions-widgetScreen').attachShadow({ mode: 'open' });
    add(shadow, 'style', '').textContent = _model.get('_css') as string;
    this._inside = add(shadow, 'div', '');
    this._screen = new Screen(
      add(add(this._inside, 'div', 'jp-Sessions-terminal'), 'div', 'jp-Sessions-frame'),
      this,
    );
    this._configure();
    this._themeWatcher.observe(document.body, { attributeFilter: ['class', 'data-jp-theme-name'] });
    this._route = serverOf(this._state.session.runId).then(api => {
      this._api = api;
      return api
        ? (page.jupyterSessionsChannels ??= new Channels(new Socket(api)))
        : new Channels(this._kernel);
    });
    this._expectsKeys = !_model.get('was_shown');
    _model.set('was_shown', true);
    _model.save_changes();
    _model.on('change:state', this._update);
    this._update();
  }

  get readOnly(): boolean {
    return this._state.readOnly;
  }

  dispose(): void {
    this._model.off('change:state', this._update);
    this._runId = null;
    this._channel?.leave(this);
    this._kernel.dispose();
    this._themeWatcher.disconnect();
    this._screen.dispose();
  }

  async redraw(history: string, truncated: boolean): Promise<void> {
    await this._screen.redraw(history, truncated);
    this._setLive(true);
    this._update();
  }

  draw(text: string, answers: boolean): Promise<void> {
    const wasFullScreen = this._screen.isFullScreen;
    const drawn = this._screen.draw(text, answers);
    if (this._screen.isFullScreen !== wasFullScreen) {
      this._update();
    }
    return drawn;
  }

  onMissing(): void {
    this._channel?.leave(this);
    this._setLive(false);
  }

  onInputRefused(message: string): void {
    this._note.textContent = message;
  }

  onInput(text: string): void {
    this._channel?.write(this, this._state.session.tty ? text : text.replaceAll('\r', '\n'));
  }

  onSize(size: ISize): void {
    this.size = size;
    this._channel?.onResize(this);
  }

  onLink(url: string): void {
    const { links, urls } = this._state.session;
    window.open(links[urls.indexOf(url)] ?? url, '_blank', 'noopener,noreferrer');
  }

  onCut(isCut: boolean): void {
    if (isCut !== this._isCut) {
      this._isCut = isCut;
      this._update();
    }
  }

  onLeave(): void {
    this._node.focus({ preventScroll: true });
  }

  // A widget has no editor to open a file in, and no search box.
  readonly openerOf = () => Promise.resolve(null);
  onFind(): void {}
  onMatches(): void {}

  private get _state(): IState {
    return this._model.get('state') as IState;
  }

  private get _want(): Want {
    const { session, readOnly } = this._state;
    if (readOnly || !mayWantKeys(session)) {
      return null;
    }
    return this._screen.isFullScreen ? 'keys' : session.mode === 'command' ? wantOf(this._state) : null;
  }

  private readonly _update = (): void => {
    const { session, readOnly, prompt, isLive, again, html } = this._state;
    const { label, status, name, runId } = session;
    const word =
      prompt && label.word === 'running' && session.mode === 'command' ? 'waiting for input' : label.word;
    this._node.dataset.tone = label.tone;
    this._status.textContent = [name, word, label.detail].filter(Boolean).join(' · ');
    const cut = this._isCut ? [`Earlier output is left out. See it with: %session logs ${name}`] : [];
    this._note.textContent = [...label.remarks, ...cut].join(' ');
    this._hint.textContent = this._want && `Click below to ${this._want === 'input' ? 'answer' : 'type'}`;
    this._stop.disabled = !isLive;
    [this._again.textContent, this._again.disabled] = [again[0], !again[1]];
    if (html && !this._node.classList.contains('jp-mod-live')) {
      this._standIn.innerHTML = html; // Our own kernel made it, with the output's text escaped.
    }
    this._inside.firstElementChild!.classList.toggle(
      'jp-mod-typing',
      !readOnly && status === 'running' && session.stdin,
    );
    this._screen.setProgram(
      session,
      readOnly || status !== 'running' ? 'none' : session.stdin ? 'keys' : 'interrupt',
    );
    if (runId !== this._runId) {
      this._runId = runId;
      void this._route.then(channels => runId === this._runId && this._join(channels, session));
      this._claim = this._expectsKeys ? this._newClaim() : null;
      this._expectsKeys = false;
    }
    if (this._node.classList.contains('jp-mod-live')) {
      this._claim?.update(this._want);
    }
  };

  private _newClaim(): Claim {
    return new Claim({
      hasFocus: () => this._inside.matches(':focus-within'),
      mayFocus: () => this._node.offsetWidth > 0 && !isTyping(),
      focus: () => this._screen.focus(),
    });
  }

  private _configure(): void {
    this._screen.configure({ scrollback: 20_000, screenReaderMode: false });
  }

  private _setLive(isLive: boolean): void {
    [this._node, this._inside].forEach(node => node.classList.toggle('jp-mod-live', isLive));
  }

  private _join(channels: Channels, session: ISession): void {
    this._channel?.leave(this);
    this._screen.shrink();
    this._channel = channels.of(session);
    this._channel.join(this);
  }

  private _onStop(): void {
    if (this._api) {
      this._api.change(this._runId!, 'stop').catch((error: unknown) => this.onInputRefused(messageOf(error)));
    } else {
      this._kernel.send('stop', { s: this._runId });
    }
  }

  private _button(label: string, onClick: () => void): HTMLButtonElement {
    const button = this._bar.appendChild(document.createElement('button'));
    return Object.assign(button, {
      type: 'button',
      textContent: label,
      hidden: this.readOnly,
      onclick: onClick,
      onkeydown: ignoreHeldEnter,
    });
  }
}

function add(parent: Node, tag: string, className: string): HTMLElement {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}
