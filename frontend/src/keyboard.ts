/** Finds where a run's keys are typed, a cell's terminal or a panel, and takes the user there. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { Notification } from '@jupyterlab/apputils';
import { PageConfig } from '@jupyterlab/coreutils';
import type { Notebook } from '@jupyterlab/notebook';
import { Widget } from '@lumino/widgets';

import { mayPass } from './host/api';
import { IPlan, ISession } from './host/wire';
import { NOTICE_MS } from './operations';
import { Claim, ISeat, STARTED } from './terminal/claim';
import { isTyping } from './terminal/typing';
import type { TerminalView } from './terminal/view';
import { mayWantKeys, Want, wantOf, WantPoll } from './terminal/wants';
import { IWorkbench } from './workbench';

type CodeCell = Notebook['widgets'][number] & { outputArea: Widget; outputHidden: boolean };
type Run = Pick<ISession, 'runId' | 'name'>;
type Services = Pick<IWorkbench, 'api' | 'operations' | 'sessions' | 'trans'>;

export class Keyboard {
  /** The cells' terminals that take keys. */
  readonly terminals = new Set<TerminalView>();

  private readonly _expected = new Set<string>();

  constructor(
    private readonly _shell: JupyterFrontEnd.IShell,
    private readonly _services: Services,
  ) {
    _services.operations.started.connect((_, run) => this.expect(run));
    window.addEventListener(STARTED, event => this.expect((event as CustomEvent<Run>).detail));
  }

  /** Open its panel, or offer to with this sentence if the user is typing. */
  async show(run: Run, sentence: string): Promise<void> {
    const { operations, trans } = this._services;
    if (this._isBusy()) {
      const actions = [{ label: trans.__('Open'), callback: () => void operations.open(run) }];
      Notification.info(sentence, { autoClose: NOTICE_MS, actions });
    } else {
      await operations.open(run);
    }
  }

  claimFor(terminal: TerminalView, name: string): Claim {
    return this._claim(name, {
      hasFocus: () => terminal.node.contains(document.activeElement),
      mayFocus: () => this._tabOf(terminal)?.isVisible ?? false,
      focus: () => void this._reveal(terminal),
    });
  }

  /** For a run that a button has started. It is answered in a cell if one shows it, or else in its panel. */
  expect({ runId, name }: Run): void {
    if (this._expected.has(runId)) {
      return;
    }
    this._expected.add(runId);
    const { api, operations } = this._services;
    const claim = this._claim(name, {
      hasFocus: () => this._focusedPanel()?.runId === runId,
      mayFocus: () => !PageConfig.getOption('notebookPage'), // In Notebook 7 a panel is a pop-up.
      focus: () => void operations.open({ runId, name }),
    });
    const ask = async () => {
      const screen = await api.screen(runId).catch((error: unknown) => {
        if (mayPass(error)) {
          throw error;
        }
      });
      if (screen?.session.phase === 'pending') {
        // One that only waits in a queue has no plan.
        await api.plan(runId).then(
          plan => this.expectNeeds(plan),
          () => undefined,
        );
        return null;
      }
      const terminal = this._terminalOf(runId);
      if (!terminal && screen?.session.mode === 'command' && mayWantKeys(screen.session)) {
        return wantOf(screen);
      }
      poll.stop();
      claim.update(null);
      this._expected.delete(runId);
      terminal?.expectKeys();
      return null;
    };
    const poll = new WantPoll(ask, want => claim.update(want));
    poll.start();
  }

  expectNeeds({ steps }: IPlan): void {
    for (const { runId, actionId, state, adopted } of steps.slice(0, -1)) {
      if (runId && state === 'running' && !adopted) {
        this.expect({ runId, name: actionId });
      }
    }
  }

  private _claim(name: string, seat: ISeat): Claim {
    const { trans } = this._services;
    const announce = (want: Want) => {
      const sentence =
        want === 'input' ? trans.__('%1 is waiting for input.', name) : trans.__('%1 is reading keys.', name);
      const actions = [{ label: trans.__('Go there'), callback: () => seat.focus() }];
      const id = Notification.warning(sentence, { autoClose: false, actions });
      return () => Notification.dismiss(id);
    };
    return new Claim({ ...seat, announce, mayFocus: () => seat.mayFocus() && !this._isBusy() });
  }

  private _isBusy(): boolean {
    return isTyping() && this._focusedPanel()?.status !== 'exited';
  }

  /** The run whose stock panel has the focus. */
  private _focusedPanel(): ISession | undefined {
    const tab = [...this._shell.widgets('main')].find(each => each.node.contains(document.activeElement));
    const name = (tab as { content?: { session?: { name?: string } } } | undefined)?.content?.session?.name;
    return this._services.sessions.started.find(each => each.terminalName === name);
  }

  /** The one in the cell whose button was pressed, or else any in sight, or else any. */
  private _terminalOf(runId: string): TerminalView | undefined {
    const all = [...this.terminals].filter(each => each.runId === runId);
    return (
      all.find(each => each.parent?.node.contains(document.activeElement)) ??
      all.find(each => this._tabOf(each)?.isVisible) ??
      all[0]
    );
  }

  private _tabOf(terminal: Widget): Widget | undefined {
    const tabs = [...this._shell.widgets('main'), ...this._shell.widgets('right')];
    return tabs.find(tab => tab.contains(terminal) || cellOf(tab, terminal));
  }

  /** A notebook draws only the cells near the view, so the browser alone cannot scroll there. */
  private async _reveal(terminal: TerminalView): Promise<void> {
    const tab = this._tabOf(terminal);
    const found = tab && cellOf(tab, terminal);
    if (tab && !tab.isVisible) {
      this._shell.activateById(tab.id);
      await new Promise(requestAnimationFrame);
    }
    if (found) {
      const { notebook, cell } = found;
      cell.outputHidden = false;
      notebook.activeCellIndex = notebook.widgets.indexOf(cell);
      const isUndrawn = cell.isPlaceholder();
      const isOnPage = cell.inViewport && terminal.node.offsetWidth > 0;
      if (isOnPage) {
        terminal.focus(); // Keys may come before the scroll has ended.
      }
      // Even then, since this calls off the scroll by which Run All waits for its last cell to be drawn.
      const align = isOnPage ? 'auto' : 'end';
      await notebook.scrollToItem(notebook.activeCellIndex, align, 0, 'end').catch(() => undefined);
      if (isOnPage && !terminal.node.contains(document.activeElement)) {
        return; // The user has moved on.
      }
      if (isUndrawn) {
        // A busy page draws it long after the scroll has given up, and by then the user may be typing.
        await cell.ready;
        return terminal.isDisposed ? undefined : terminal.expectKeys();
      }
    }
    terminal.focus();
  }
}

function cellOf(tab: Widget, terminal: Widget): { notebook: Notebook; cell: CodeCell } | undefined {
  const notebook = (tab as { content?: Widget }).content;
  const cells = notebook?.hasClass('jp-Notebook') ? ((notebook as Notebook).widgets as CodeCell[]) : [];
  const cell = cells.find(each => each.model.type === 'code' && each.outputArea.contains(terminal));
  return cell && { notebook: notebook as Notebook, cell };
}
