/** A cell's output: its saved HTML, until a terminal on its run has drawn. Showing it never starts anything. */

import { IRenderMime, renderHTML } from '@jupyterlab/rendermime';
import { Panel, Widget } from '@lumino/widgets';
import * as React from 'react';

import { LiveWidget } from '../components';
import { messageOf } from '../host/api';
import { showError } from '../operations';
import type { IMatches } from '../terminal/screen';
import { dropRestOfLine } from '../terminal/typing';
import { TerminalView } from '../terminal/view';
import { IWorkbench } from '../workbench';
import { Bar, liveState, OpenButton } from './bar';
import { removeFailure } from './errors';
import { IViewData, readFollowed, readView, textOf, withDisplay, withFollowed } from './format';
import { wasRunHere } from './just-run';
import { FollowedRun } from './run';
import { addLinks, mentionsInText } from './saved-links';

const KERNEL_MS = 1000; // For a kernel that still reaches this output to write the run's end itself.

export class SessionOutput extends Panel implements IRenderMime.IRenderer {
  private readonly _controls = new LiveWidget(() => this._renderControls());
  private readonly _saved = new Widget();
  private _savedSource: string | null = null;
  private _model: IRenderMime.IMimeModel | null = null;
  private _view: IViewData | null = null;
  private _run: FollowedRun | null = null;
  private _terminal: TerminalView | null = null;
  private _wantsTerminal = false;
  private _isLive = false;
  private _isSaving = false;
  /** An ended run that has been saved, though its view is unfinished since it is watched. */
  private _savedWhileWatched: string | null = null;
  /** The saved output whose places have been looked up. */
  private _linked: Element | null = null;
  /** Null while the search box is closed. */
  private _matches: IMatches | null = null;

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _options: IRenderMime.IRendererOptions,
  ) {
    super();
    this.addClass('jp-Sessions-output');
    this._controls.addClass('jp-Sessions-controls');
    this._saved.addClass('jp-Sessions-saved');
    this.addWidget(this._controls);
    this.addWidget(this._saved);
    _workbench.socket.stateChanged.connect(() => this._controls.update(), this);
    _workbench.operations.changed.connect(() => this._controls.update(), this);
    for (const type of ['pointerenter', 'focusin']) {
      this.node.addEventListener(type, () => void this._run?.want());
    }
  }

  /** The keyboard would fall to the page's top as the text takes the terminal's place again. */
  protected override onBeforeDetach(): void {
    if (this._view?.answering && this.node.contains(document.activeElement)) {
      this._terminal?.onLeave();
      if (this._terminal?.isMidLine) {
        dropRestOfLine();
      }
    }
  }

  override dispose(): void {
    this._run?.dispose();
    super.dispose();
  }

  /** The kernel calls this ten times a second. Beside a live terminal, it only takes note. */
  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const [last, view] = [this._view, readView(model.data)];
    const wasTrusted = this._model?.trusted;
    this._model = model;
    this._view = view;
    const isSameRun = view?.runId === last?.runId || view?.runId === this._run?.runId;
    if (!isSameRun || view?.readOnly !== last?.readOnly || model.trusted !== wasTrusted) {
      this._start(model, view);
    }
    this._saveFollowed();
    void this._saveLatest();
    if (!this._isLive) {
      this._controls.update();
      await this._renderSaved();
    }
  }

  private _start(model: IRenderMime.IMimeModel, view: IViewData | null): void {
    this._dropTerminal();
    this._run?.dispose();
    this._run = null;
    if (view && model.trusted && !view.open) {
      const followed = readFollowed(model.metadata);
      this._wantsTerminal = !view.finished || followed !== null;
      this._run = new FollowedRun(this._workbench, followed ?? view.runId, this._wantsTerminal);
      this._run.hasPrevious = followed !== null;
      this._run.changed.connect(() => this._onRunChanged());
      if (this._wantsTerminal) {
        this._showTerminal();
      }
    }
  }

  private _showTerminal(): void {
    this._wantsTerminal = true;
    void this._run?.want();
    this._onRunChanged();
  }

  private _onRunChanged(): void {
    const { session, hasMoved } = this._run!;
    if (!session) {
      this._dropTerminal();
      void this._renderSaved();
    } else if (this._wantsTerminal || hasMoved) {
      (this._terminal ??= this._makeTerminal(this._view!)).setSession(session);
    }
    this._linkSaved();
    this._saveFollowed();
    void this._saveLatest();
    this._controls.update();
  }

  /**
   * A kernel loses its output at a reload, a paste or its own restart, and that would say "running" for good.
   * Nor does it know of a run that takes this one's place.
   */
  private async _saveLatest(): Promise<void> {
    if (this._isSaving || !this._isOutdated()) {
      return;
    }
    this._isSaving = true;
    await new Promise(resolve => setTimeout(resolve, KERNEL_MS));
    const [view, runId] = [this._view, this._run?.runId ?? ''];
    const wasWatched = this._run?.session?.status === 'exited' && this._run.session.watched;
    const look = typeof view?.tail === 'number' ? { tail: view.tail } : {};
    // After a failure, the next change tries again.
    const latest = this._isOutdated() && (await this._workbench.api.display(runId, look).catch(() => null));
    this._isSaving = false;
    if (latest && this._isOutdated()) {
      if (runId === this._run?.runId) {
        const hasMoved = runId !== view!.runId;
        this._model!.setData({ data: withDisplay(this._model!.data, runId, latest) });
        this._savedWhileWatched = wasWatched ? runId : null;
        // A captured run's error stays, since its variables and the rest of its cell are as they were.
        if (hasMoved && !this._run.session?.capture) {
          removeFailure(this, view!.name, this._workbench.trans);
        }
      }
      void this._saveLatest();
    }
  }

  private _isOutdated(): boolean {
    const [view, session] = [this._view, this._run?.session];
    if (this.isDisposed || !session || view?.tail === undefined || view.answering) {
      return false;
    }
    const isSaved = view.finished || (session.watched && this._savedWhileWatched === session.runId);
    return session.runId !== view.runId || (session.status === 'exited' && !isSaved);
  }

  /** Each update from the kernel replaces the metadata, so this may have to be done again. */
  private _saveFollowed(): void {
    queueMicrotask(() => {
      const [model, run] = [this._model, this._run];
      if (model && run?.hasMoved && !this.isDisposed) {
        if (run.runId !== (readFollowed(model.metadata) ?? this._view?.runId)) {
          model.setData({ metadata: withFollowed(model.metadata, run.runId) });
        }
      }
    });
  }

  private _makeTerminal({ name, readOnly, maxRows, answering }: IViewData): TerminalView {
    const { trans } = this._workbench;
    const terminal = new TerminalView(this._workbench, {
      label: trans.__('Terminal of %1. Press Ctrl+M to leave it.', name),
      readOnly,
      maxRows,
      answering,
      onDrawn: () => this._setLive(terminal === this._terminal),
      onChange: () => this._controls.update(),
      onMissing: () => this._run?.setMissing(),
      onError: error => showError(trans.__('The terminal of %1 has a problem.', name), messageOf(error)),
      onFind: () => this._openSearch(),
      onMatches: matches => this._setMatches(this._matches && matches),
    });
    this.addWidget(terminal);
    const isFirstRun = !this._view!.finished && !this._run!.hasMoved;
    // By then this output has been put in its cell.
    queueMicrotask(() => isFirstRun && !terminal.isDisposed && wasRunHere(this) && terminal.expectKeys());
    return terminal;
  }

  private _dropTerminal(): void {
    this._terminal?.dispose();
    this._terminal = this._matches = null;
    this._setLive(false);
  }

  private _setLive(isLive: boolean): void {
    if (isLive !== this._isLive) {
      this._isLive = isLive;
      this.toggleClass('jp-mod-live', isLive);
      this._saved.node.replaceChildren();
      this._savedSource = null;
      this._controls.update();
    }
  }

  private _openSearch(): void {
    this._setMatches(this._matches ?? { index: -1, count: 0 });
    this._controls.node.querySelector('input')?.select();
  }

  private _setMatches(matches: IMatches | null): void {
    this._matches = matches;
    this._controls.update();
  }

  private async _renderSaved(): Promise<void> {
    const { data, trusted } = this._model!;
    const isOpener = Boolean(this._view?.open);
    const html = isOpener ? '' : textOf(data['text/html']);
    const plain = isOpener && trusted ? '' : textOf(data['text/plain']);
    const source = `${trusted}${html || plain}`;
    if (source === this._savedSource) {
      return;
    }
    this._savedSource = source;
    const host = this._saved.node;
    if (html) {
      // Never typeset: a terminal's output is full of dollar signs.
      await renderHTML({ ...this._options, host, source: html, trusted, shouldTypeset: false });
      this._linkSaved();
    } else {
      host.replaceChildren(plain && Object.assign(document.createElement('pre'), { textContent: plain }));
    }
  }

  /** The host is asked for the run's folder only if the output names a place. */
  private _linkSaved(): void {
    const [output, run] = [this._saved.node.querySelector('pre'), this._run];
    const mentions = output && output !== this._linked ? mentionsInText(output.textContent) : [];
    if (!output || !run || !this._view?.finished || mentions.length === 0) {
      return;
    }
    if (run.session || run.isMissing) {
      this._linked = output;
      void addLinks(output, mentions, place =>
        this._workbench.files.openerOf(place, run.session?.cwd ?? null),
      );
    } else {
      void run.want();
    }
  }

  private _renderControls(): React.ReactElement | null {
    const [view, run, terminal, matches] = [this._view, this._run, this._terminal, this._matches];
    if (view?.open) {
      return this._model?.trusted ? <OpenButton workbench={this._workbench} view={view} /> : null;
    }
    if (!view || !run) {
      return view && !view.finished ? (
        <div className="jp-Sessions-savedBar">
          <span className="jp-Sessions-note">
            {this._workbench.trans.__('Saved output. Trust this notebook to see it live.')}
          </span>
        </div>
      ) : null;
    }
    this.node.dataset.tone = run.session ? liveState(this._workbench, run.session).tone : 'neutral';
    const close = () => {
      terminal?.find('', 'typed');
      terminal?.focus();
      this._setMatches(null);
    };
    return (
      <Bar
        workbench={this._workbench}
        view={view}
        run={run}
        isLive={this._isLive}
        want={terminal?.want ?? null}
        isCut={terminal?.isCut ?? false}
        search={terminal && matches && { matches, close, find: (...search) => terminal.find(...search) }}
        onFind={() => this._openSearch()}
        onShowTerminal={() => this._showTerminal()}
      />
    );
  }
}
