import { Signal } from '@lumino/signaling';
import { Widget } from '@lumino/widgets';

import { statusOf } from '../host/api';
import { Channel, HISTORY_BYTES, IViewer } from '../host/channel';
import { ISession, ISize } from '../host/wire';
import { IWorkbench } from '../workbench';
import { IPlace } from './places';
import type { IMatches, IScreenOwner, Screen } from './screen';

// After output. The host takes a line for a prompt only once 300 ms have passed, and a program may be slow to read.
const PROMPT_PAUSES_MS = [350, 500, 1000, 2000, 4000, 8000];

export interface ITerminalOptions {
  label: string;
  readOnly: boolean;
  maxRows: number;
  onFind(): void;
  onMatches(matches: IMatches): void;
  onMissing(): void;
  onDrawn(): void;
  /** `isCut` or `isAsking` changed. */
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
  /** Whether its program waits for input. */
  isAsking = false;

  private readonly _screen: Promise<Screen | null>;
  private _session: ISession | null = null;
  private _channel: Channel | null = null;
  private _looks = 0;
  private _timer = 0;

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
  }

  override dispose(): void {
    if (!this.isDisposed) {
      this._detach();
      void this._screen.then(screen => screen?.dispose());
      Signal.clearData(this);
      super.dispose();
    }
  }

  /** Show this run, or take note of its new state. */
  setSession(session: ISession): void {
    const isNew = session.runId !== this._session?.runId;
    this._session = session;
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
  }

  focus(): void {
    void this._use(screen => screen.focus());
  }

  find(...search: Parameters<Screen['find']>): void {
    void this._use(screen => screen.find(...search));
  }

  async redraw(history: string, truncated: boolean): Promise<void> {
    await this._use(async screen => {
      await screen.redraw(history, truncated);
      this._options.onDrawn();
    });
    this._lookForPrompt();
  }

  draw(text: string, answers: boolean): Promise<void> {
    this._lookForPrompt();
    return this._use(screen => screen.draw(text, answers));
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

  private _lookForPrompt(pauses = PROMPT_PAUSES_MS): void {
    const [session, look] = [this._session, ++this._looks];
    window.clearTimeout(this._timer);
    this._setAsking(false);
    if (pauses.length === 0 || this.readOnly || session?.mode !== 'command' || !session.stdin) {
      return;
    }
    const ask = async () => {
      const isLive = !this.isDisposed && this._session?.status === 'running';
      const isAsking = isLive && (await this._workbench.api.isAsking(session.runId).catch(() => false));
      if (isLive && look === this._looks) {
        return isAsking ? this._setAsking(true) : this._lookForPrompt(pauses.slice(1));
      }
    };
    this._timer = window.setTimeout(() => void ask(), pauses[0]);
  }

  private _setAsking(isAsking: boolean): void {
    if (isAsking !== this.isAsking) {
      this.isAsking = isAsking;
      this._options.onChange();
    }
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
