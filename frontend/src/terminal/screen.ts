/**
 * xterm.js in a cell. This module is loaded when the first terminal is needed.
 *
 * The terminal always has its full height, and its frame shows only the rows in use. So it grows with its
 * output, and yet the program is not resized at every line.
 */

import { FitAddon } from '@xterm/addon-fit';
import { SearchAddon } from '@xterm/addon-search';
import { Unicode11Addon } from '@xterm/addon-unicode11';
import { WebLinksAddon } from '@xterm/addon-web-links';
import { Terminal } from '@xterm/xterm';

import { ISession, ISize } from '../host/wire';
import type { ISettings } from '../workbench';
import { ownerOf } from './keys';
import { fileLinks, Opener } from './links';
import { placeOfUrl } from './places';
import { currentLook, isLight } from './theme';

const SLICE_CHARS = 8192; // xterm.js lets the page run between writes, never within one.
const MIN_COLS = 20;
const MAX_COLS = 1000; // The host's limit.
const MIN_FONT_PX = 9;
const LINE_HEIGHT = 1.15;
const RESET = '\x1bc';
const INTERRUPT = '\x03';
const FULL_SCREEN = /\[\?(?:1049|1047|47)([hl])/g;
// Text after a return, a line that ends in one alone, or a move upwards.
// eslint-disable-next-line no-control-regex
const REDRAW = /\r[^\r\n]|^[^\n]+\r$|\x1b\[[\d;]*[AFH]/;
const IS_MAC = /Mac|iP(hone|ad)/.test(navigator.userAgent);

/** What a terminal may send to its program. */
export type Input = 'keys' | 'interrupt' | 'none';

export interface IMatches {
  index: number;
  count: number;
}

export interface IScreenOwner {
  readonly label: string;
  readonly maxRows: number;
  onInput(text: string): void;
  onSize(size: ISize): void;
  onLink(url: string): void;
  readonly openerOf: Opener;
  onCut(isCut: boolean): void;
  onFind(): void;
  onMatches(matches: IMatches): void;
  /** Move the focus to the cell, and give it the key if there is one. */
  onLeave(event?: KeyboardEvent): void;
}

export class Screen {
  private readonly _xterm: Terminal;
  private readonly _fit = new FitAddon();
  private readonly _search = new SearchAddon();
  private readonly _observer = new ResizeObserver(() => this._layOut());
  private _program: ISession | null = null;
  /** How many fit in the frame, in the theme's font. */
  private _ownCols: number | null = null;
  private _wantedCols = 0;
  private _measuredWidth = 0;
  private _fontSize = 13;
  private _redraws = false;
  private _hasTyped = false;
  private _isTruncated = false;
  private _isFullScreen = false;
  private _input: Input = 'none';
  private _unsent: string[] = [];
  private _usedRows = 1;
  private _frameRequest = 0;

  constructor(
    private readonly _frame: HTMLElement,
    private readonly _owner: IScreenOwner,
  ) {
    const xterm = (this._xterm = new Terminal({
      allowProposedApi: true,
      lineHeight: LINE_HEIGHT,
      minimumContrastRatio: 4.5,
      rows: _owner.maxRows,
      linkHandler: { allowNonHttpProtocols: true, activate: (_, url) => void this._onHyperlink(url) },
    }));
    xterm.registerLinkProvider(fileLinks(xterm, place => _owner.openerOf(place)));
    xterm.loadAddon(this._fit);
    xterm.loadAddon(this._search);
    xterm.loadAddon(new Unicode11Addon());
    xterm.loadAddon(new WebLinksAddon((_, url) => _owner.onLink(url)));
    xterm.unicode.activeVersion = '11';
    xterm.onData(text => this._onData(text));
    xterm.onKey(() => {
      this._hasTyped = true;
      this._resize();
    });
    xterm.onWriteParsed(() => this._growSoon());
    xterm.attachCustomKeyEventHandler(event => this._onKey(event));
    this._search.onDidChangeResults(({ resultIndex, resultCount }) =>
      _owner.onMatches({ index: resultIndex, count: resultCount }),
    );
    _frame.addEventListener('wheel', event => this._onWheel(event), { capture: true, passive: true });
    // xterm.js has copied it by now, and the next Ctrl-C interrupts.
    _frame.addEventListener('copy', () => IS_MAC || xterm.clearSelection());
    _frame.addEventListener('focusout', () => this._releaseKeys());
    this._observer.observe(_frame);
  }

  dispose(): void {
    cancelAnimationFrame(this._frameRequest);
    this._observer.disconnect();
    this._xterm.dispose();
  }

  configure({ scrollback, screenReaderMode }: Pick<ISettings, 'scrollback' | 'screenReaderMode'>): void {
    this._xterm.options = { ...currentLook(), scrollback, screenReaderMode };
    this._fontSize = this._xterm.options.fontSize!;
    this._measuredWidth = 0;
    this._layOut();
  }

  setProgram(program: ISession, input: Input): void {
    this._program = program;
    this._input = input;
    const isTyping = this._isTyping;
    this._xterm.options = { convertEol: !program.tty, cursorInactiveStyle: isTyping ? 'outline' : 'none' };
    if (isTyping || !this._hasFocus) {
      this._releaseKeys();
    }
    this._resize();
  }

  get isFullScreen(): boolean {
    return this._isFullScreen;
  }

  focus(): void {
    this._layOut(); // It may only now have come into sight.
    this._xterm.focus();
  }

  /** Forget how tall and wide the last run made it. */
  shrink(): void {
    this._redraws = false;
    this._usedRows = 1;
  }

  redraw(history: string, truncated: boolean): Promise<void> {
    this._isFullScreen = false;
    this._isTruncated = truncated;
    return this.draw(RESET + history, false);
  }

  /** Unless it `answers`, whatever the text makes xterm.js type is dropped. */
  draw(text: string, answers: boolean): Promise<void> {
    for (const match of text.matchAll(FULL_SCREEN)) {
      this._isFullScreen = match[1] === 'h';
    }
    this._redraws ||= REDRAW.test(text);
    this._resize();
    for (let start = 0; start < text.length; start += SLICE_CHARS) {
      this._xterm.write(text.slice(start, start + SLICE_CHARS), () => this._flush(answers));
    }
    return new Promise(resolve => this._xterm.write('', resolve));
  }

  find(text: string, direction: 'next' | 'previous' | 'typed'): void {
    const [match, active] = isLight() ? ['#fff59d', '#ffb74d'] : ['#5d4f00', '#a85f00'];
    const decorations = {
      matchBackground: match,
      matchOverviewRuler: match,
      activeMatchBackground: active,
      activeMatchColorOverviewRuler: active,
    };
    if (!text) {
      this._search.clearDecorations();
      this._xterm.clearSelection();
    } else if (direction === 'next') {
      this._search.findNext(text, { decorations });
    } else {
      this._search.findPrevious(text, { decorations, incremental: direction === 'typed' });
    }
  }

  private get _isTyping(): boolean {
    return this._input === 'keys';
  }

  private get _hasFocus(): boolean {
    return this._xterm.textarea?.matches(':focus') ?? false;
  }

  /**
   * The notebook takes its one-letter shortcuts from a field that is read-only. That is right for an ended
   * run, but not for one that ends under the fingers: the next `x` would cut the cell.
   */
  private _releaseKeys(): void {
    if (this._xterm.textarea) {
      this._xterm.textarea.readOnly = !this._isTyping;
    }
  }

  /**
   * xterm.js does not say whether a key or the output caused this. But a write's callback follows its parsing
   * at once, so it finds here only what that write caused: a key has left in a microtask.
   */
  private _onData(text: string): void {
    if (this._isTyping || (this._input === 'interrupt' && text === INTERRUPT)) {
      this._unsent.push(text);
      queueMicrotask(() => this._flush(true));
    }
  }

  /** Its text may say anything, so a web address is shown before it is opened. */
  private async _onHyperlink(url: string): Promise<void> {
    const place = placeOfUrl(url);
    if (place) {
      (await this._owner.openerOf(place))?.();
    } else if (/^https?:/i.test(url) && window.confirm(url)) {
      this._owner.onLink(url);
    }
  }

  private _flush(isWanted: boolean): void {
    this._unsent.splice(0).forEach(text => isWanted && this._owner.onInput(text));
  }

  private _onKey(event: KeyboardEvent): boolean {
    const owner = ownerOf(event, {
      isTyping: this._isTyping,
      canInterrupt: this._input !== 'none',
      isFullScreen: this._isFullScreen,
      hasSelection: this._xterm.hasSelection(),
      isMac: IS_MAC,
    });
    if (owner !== 'program' && owner !== 'page' && event.type === 'keydown') {
      event.preventDefault();
      event.stopPropagation();
      if (owner === 'find') {
        this._owner.onFind();
      } else {
        this._owner.onLeave(owner === 'cell' ? event : undefined);
      }
    }
    return owner === 'program';
  }

  /** Scrolling past a terminal must not type arrow keys or mouse reports into its program. */
  private _onWheel(event: WheelEvent): void {
    const wouldType = this._isFullScreen || this._xterm.modes.mouseTrackingMode !== 'none';
    if (wouldType && !(this._hasFocus && this._isTyping)) {
      event.stopPropagation();
    }
  }

  private _layOut(): void {
    if (this._frame.offsetWidth > 0) {
      if (!this._xterm.element) {
        this._xterm.open(this._frame);
        this._xterm.textarea?.setAttribute('aria-label', this._owner.label);
        this._releaseKeys();
      }
      if (this._frame.offsetWidth !== this._measuredWidth) {
        this._xterm.options.fontSize = this._fontSize;
        const cols = this._fit.proposeDimensions()?.cols;
        this._measuredWidth = cols ? this._frame.offsetWidth : 0;
        this._ownCols = cols ? Math.min(Math.max(cols, MIN_COLS), MAX_COLS) : this._ownCols;
      }
    }
    this._resize();
    this._growSoon();
  }

  /**
   * Plain lines can wrap at any width. Output that is redrawn, as a progress bar is, needs the width for which
   * it was drawn, so the font shrinks to fit that, and past a limit the frame scrolls sideways.
   */
  private _resize(): void {
    const [program, own, { maxRows }] = [this._program, this._ownCols, this._owner];
    const drawnCols = program?.drawnCols ?? program?.cols ?? 80;
    const isShell = program?.mode === 'interactive';
    const needsWidth = this._redraws || isShell;
    const lineCols = own === null ? drawnCols : needsWidth ? Math.max(own, drawnCols) : own;
    const { cols, rows } = this._isFullScreen && program ? program : { cols: lineCols, rows: maxRows };
    if (cols !== this._xterm.cols || rows !== this._xterm.rows) {
      this._xterm.resize(cols, rows);
      this._growSoon();
    }
    if (own === null) {
      return;
    }
    const fontSize = Math.max(
      Math.min(MIN_FONT_PX, this._fontSize),
      Math.min(1, own / cols) * this._fontSize,
    );
    if (fontSize !== this._xterm.options.fontSize) {
      this._xterm.options.fontSize = fontSize;
      this._growSoon();
    }
    // A shell follows the window of whoever types in it, and a full-screen program draws itself again.
    const wanted = this._isFullScreen || (isShell && this._hasTyped) ? own : lineCols;
    if (wanted !== this._wantedCols) {
      this._wantedCols = wanted;
      this._owner.onSize({ cols: wanted, rows: maxRows });
    }
  }

  private _growSoon(): void {
    this._frameRequest ||= requestAnimationFrame(() => {
      this._frameRequest = 0;
      this._grow();
    });
  }

  private _grow(): void {
    const { rows, cols, element, options } = this._xterm;
    const buffer = this._xterm.buffer.active;
    if (buffer.type === 'normal') {
      let used = buffer.baseY > 0 ? rows : buffer.cursorY + (this._isTyping ? 1 : 0);
      for (let row = Math.max(used, this._usedRows); row < rows; row++) {
        used = buffer.getLine(row)?.translateToString(true) ? row + 1 : used;
      }
      this._usedRows = Math.max(this._usedRows, used);
    }
    const fullHeight = parseFloat(element?.querySelector<HTMLElement>('.xterm-screen')?.style.height ?? '');
    const rowHeight = fullHeight / rows || options.fontSize! * LINE_HEIGHT ** 2;
    const shown = buffer.type === 'normal' ? Math.min(this._usedRows, rows) : rows;
    this._frame.style.height = `${Math.ceil(shown * rowHeight)}px`;
    this._frame.classList.toggle('jp-mod-wide', cols > (this._ownCols ?? cols));
    this._owner.onCut(
      this._isTruncated || this._xterm.buffer.normal.baseY >= Math.max(1, options.scrollback!),
    );
  }
}
