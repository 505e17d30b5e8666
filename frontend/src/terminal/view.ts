import { Signal } from '@lumino/signaling';
import { Widget } from '@lumino/widgets';

import { statusOf } from '../host/api';
import { Channel, HISTORY_BYTES, IViewer } from '../host/channel';
import { ISession, ISize } from '../host/wire';
import { IWorkbench } from '../workbench';
import { Claim } from './claim';
import { IPlace } from './places';
import type { IMatches, IScreenOwner, Screen } from './screen';
import { mayWantKeys, Want, wantOf, WantPoll } from './wants';

export interface ITerminalOptions {
  label: string;
  readOnly: boolean;
  maxRows: number;
  /** Whether it is there for a prompt, which in a shell is then a turn's. */
  answering: boolean;
  onFind(): void;
  onMatches(matches: IMatches): void;
  onMissing(): void;
  onDrawn(): void;
  /** `isCut` or `want` changed. */
  onChange(): void;
  onError(error: unknown): void;
}

/**
 * A terminal on one run at a time. It attaches at once, before xterm.js has loaded and whether or not it is
 * in sight, since the kernel takes a run without a keyboard for one whose prompts it must ask itself.
 */
export class TerminalView extends Widget implements IViewer, IScreenOwner {
  readonly label: string;
  readonly readOnly: boolean;
  readonly maxRows: number;
  size: ISize | null = null;
  /** Whether the run has printed lines that this terminal does not have. */
  isCut = false;
  want: Want = null;
  /** Whether a line has been asked for or begun here, and the user has yet to press Enter. */
  isMidLine = false;

  private readonly _screen: Promise<Screen | null>;
  private _session: ISession | null = null;
  private _channel: Channel | null = null;
  private _claim: Claim | null = null;
  private _isFullScreen = false;
  private _isDrawn = false;
  private readonly _poll = new WantPoll(
    async isEager => wantOf(await this._workbench.api.screen(this._session!.runId, isEager)),
    want => this._setWant(want),
  );

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _options: ITerminalOptions,
  ) {
    super();
    ({ label: this.label, readOnly: this.readOnly, maxRows: this.maxRows } = _options);
    this.addClass('jp-Sessions-terminal');
    this.node.dataset.jpSuppressContextMenu = ''; // The browser's own menu has Copy and Paste.
    const frame = this.node.appendChild(document.createElement('div'));
    frame.className = 'jp-Sessions-frame';
    this._screen = import('./screen').then(
      ({ Screen }) => (this.isDisposed ? null : new Screen(frame, this)),
      (error: unknown) => {
        this._detach();
        _options.onError(error);
        return null;
      },
    );
    const configure = () => void this._use(screen => screen.configure(_workbench.settings));
    _workbench.lookChanged.connect(configure, this);
    configure();
    if (!this.readOnly) {
      _workbench.keyboard.terminals.add(this);
    }
    this.node.addEventListener('focusin', () => this._claim?.update(this.want));
  }

  get runId(): string | undefined {
    return this._session?.runId;
  }

  override dispose(): void {
    if (!this.isDisposed) {
      this._detach();
      this._poll.stop();
      this._claim?.update(null);
      this._workbench.keyboard.terminals.delete(this);
      void this._screen.then(screen => screen?.dispose());
      Signal.clearData(this);
      super.dispose();
    }
  }

  /** Show this run, or take note of its new state. */
  setSession(session: ISession): void {
    const isNew = session.runId !== this._session?.runId;
    const hasChanged = isNew || mayWantKeys(session) !== mayWantKeys(this._session!);
    this._session = session;
    if (isNew) {
      this._claim?.update(null); // Somebody else may have started this one.
      [this._claim, this._isFullScreen] = [null, false];
    }
    const input =
      this.readOnly || session.status !== 'running' ? 'none' : session.stdin ? 'keys' : 'interrupt';
    this.toggleClass('jp-mod-typing', input === 'keys');
    void this._use(screen => screen.setProgram(session, input));
    if (isNew) {
      this._detach();
      void this._use(screen => screen.shrink());
      if (session.listed) {
        this._channel = this._workbench.channels.of(session);
        this._channel.join(this);
      } else {
        this.onMissing();
      }
    }
    if (hasChanged) {
      this._lookAgain();
    }
  }

  /** The user has just started its run. */
  expectKeys(): void {
    this._claim?.update(null);
    this._claim = this._workbench.keyboard.claimFor(this, this._session?.name ?? '');
    this._setWant(this.want);
  }

  focus(): void {
    void this._use(screen => {
      screen.focus();
      if (this.want) {
        this.node.scrollIntoView({ block: 'nearest' });
      }
    });
  }

  find(...search: Parameters<Screen['find']>): void {
    void this._use(screen => screen.find(...search));
  }

  async redraw(history: string, truncated: boolean): Promise<void> {
    await this._use(async screen => {
      await screen.redraw(history, truncated);
      this._options.onDrawn();
      this._isDrawn = true;
      this._onOutput(screen, history);
    });
  }

  draw(text: string, answers: boolean): Promise<void> {
    return this._use(screen => {
      const drawn = screen.draw(text, answers);
      this._onOutput(screen, text);
      return drawn;
    });
  }

  openerOf(place: IPlace): Promise<(() => void) | null> {
    return this._workbench.files.openerOf(place, this._session?.cwd ?? '/');
  }

  onMissing(): void {
    this._detach();
    this._readLog().catch((error: unknown) => this._options.onError(error));
  }

  onInputRefused(message: string): void {
    this._options.onError(message);
  }

  onInput(text: string): void {
    this.isMidLine = text.slice(-1) >= ' ';
    this._claim?.onInput();
    this._lookAgain();
    this._channel?.write(this, this._session?.tty ? text : text.replaceAll('\r', '\n'));
  }

  onSize(size: ISize): void {
    this.size = size;
    this._channel?.onResize(this);
  }

  /** Behind a hub, `localhost` is not the browser's machine, and the host knows the way there. */
  onLink(url: string): void {
    const link = this._session?.links[this._session.urls.indexOf(url)];
    window.open(link ?? url, '_blank', 'noopener,noreferrer');
  }

  onCut(isCut: boolean): void {
    if (isCut !== this.isCut) {
      this.isCut = isCut;
      this._options.onChange();
    }
  }

  onFind(): void {
    this._options.onFind();
  }

  onMatches(matches: IMatches): void {
    this._options.onMatches(matches);
  }

  onLeave(event?: KeyboardEvent): void {
    const cell = this.node.closest<HTMLElement>('.jp-Notebook .jp-Cell') ?? this.node.closest('[tabindex]');
    cell?.focus({ preventScroll: true });
    if (event) {
      cell?.dispatchEvent(new KeyboardEvent(event.type, event));
    }
  }

  private async _readLog(): Promise<void> {
    const session = this._session!;
    try {
      const snapshot = await this._workbench.api.snapshot(session.runId, HISTORY_BYTES);
      if (session.runId === this._session?.runId) {
        await this.redraw(snapshot.modes + snapshot.history, snapshot.truncated);
      }
    } catch (error) {
      if (statusOf(error) !== 404) {
        throw error;
      }
      this._options.onMissing();
    }
  }

  private _onOutput(screen: Screen, text: string): void {
    this._isFullScreen = screen.isFullScreen;
    this._lookAgain(Boolean(this._claim?.isFirst && text && !text.endsWith('\n')));
  }

  /** Output or input has come, so what it wanted may no longer hold. */
  private _lookAgain(isEager = false): void {
    const session = this._session;
    const takesKeys = session !== null && !this.readOnly && !this.isDisposed && mayWantKeys(session);
    this._poll.stop();
    this._setWant(takesKeys && this._isFullScreen ? 'keys' : null);
    if (takesKeys && !this._isFullScreen && !this._isShell) {
      this._poll.start(isEager);
    }
  }

  private _setWant(want: Want): void {
    this.isMidLine ||= want === 'input';
    if (want !== this.want) {
      this.want = want;
      this._options.onChange();
    }
    this._claim?.update(want);
    if (this._isShell && this._isDrawn && this.hasClass('jp-mod-typing')) {
      this._claim?.take();
    }
  }

  /** A shell always waits for a line, which is no news. It only takes the keyboard as it opens. */
  private get _isShell(): boolean {
    return this._session?.mode !== 'command' && !this._options.answering;
  }

  /** Calls reach the screen in the order in which they were made. */
  private async _use(action: (screen: Screen) => void | Promise<void>): Promise<void> {
    const screen = await this._screen;
    if (screen && !this.isDisposed) {
      await action(screen);
    }
  }

  private _detach(): void {
    this._channel?.leave(this);
    this._channel = null;
  }
}
