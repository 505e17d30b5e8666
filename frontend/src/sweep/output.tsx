/** A sweep in a cell: its saved HTML, until the host has given its table. And the same table in a tab. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { IRenderMime, renderHTML } from '@jupyterlab/rendermime';
import { ReadonlyPartialJSONObject } from '@lumino/coreutils';
import { Panel, Widget } from '@lumino/widgets';
import * as React from 'react';

import { removeFailure } from '../cell/errors';
import { entryOf, textOf } from '../cell/format';
import { LiveWidget } from '../components';
import { sessionsIcon } from '../icons';
import { IWorkbench } from '../workbench';
import { FollowedSweep } from './followed';
import { choiceOf, hasPicture, Picture } from './picture';
import { SweepTable } from './table';

export const SWEEP_TYPE = 'application/vnd.jupyter-sessions.sweep+json';

class SweepWidget extends LiveWidget {
  constructor(
    workbench: IWorkbench,
    readonly sweep: FollowedSweep,
    without: () => React.ReactElement | null = () => null,
  ) {
    super(() =>
      sweep.table ? <SweepTable workbench={workbench} sweep={sweep} table={sweep.table} /> : without(),
    );
    sweep.changed.connect(() => this.update(), this);
    sweep.curves.changed.connect(() => this.update(), this);
    workbench.operations.changed.connect(() => this.update(), this);
    this.disposed.connect(() => sweep.dispose());
  }
}

export function openSweep(
  shell: JupyterFrontEnd.IShell,
  workbench: IWorkbench,
  key: string,
  name: string,
): void {
  const id = `jupyter-sessions-sweep-${key}`;
  const open = [...shell.widgets('main'), ...shell.widgets('right')].find(each => each.id === id);
  if (open?.isVisible) {
    return open.activate(); // Notebook 7.2's `activateById` would hide it.
  }
  if (!open) {
    [...shell.widgets('right')].find(each => each instanceof SweepWidget)?.dispose();
    const sweep = new FollowedSweep(workbench, key);
    const tab = new SweepWidget(workbench, sweep, () => <p>{sweep.problem}</p>);
    tab.id = id;
    tab.addClass('jp-Sessions-sweepTab');
    Object.assign(tab.title, { label: name, icon: sessionsIcon, closable: true });
    tab.close = () => tab.dispose();
    shell.add(tab, 'main');
    if (!tab.parent) {
      shell.add(tab, 'right'); // Notebook 7's main area takes only its one document.
    }
  }
  shell.activateById(id);
}

export class SweepOutput extends Panel implements IRenderMime.IRenderer {
  private readonly _saved = new Widget();
  private readonly _picture = new Picture();
  private _live: SweepWidget | null = null;
  private _model: IRenderMime.IMimeModel | null = null;
  private _isSaving = false;
  /** The round that it last showed, which is the one that an error in the cell is about. */
  private _runId: unknown;

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _options: IRenderMime.IRendererOptions,
  ) {
    super();
    this._saved.addClass('jp-Sessions-saved');
    this._saved.addClass('jp-RenderedHTMLCommon');
    this.addWidget(this._saved);
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    this._model = model;
    const { version, sweep, runId } = viewOf(model.data);
    const key =
      model.trusted && version === 1 && typeof sweep === 'string' && /^\w{1,64}$/.test(sweep) ? sweep : null;
    if (key !== (this._live?.sweep.id ?? null)) {
      this._runId = runId;
      this._live?.dispose();
      this._live = key ? new SweepWidget(this._workbench, new FollowedSweep(this._workbench, key)) : null;
      if (this._live) {
        this._live.sweep.changed.connect(() => void this._show(), this);
        this._live.sweep.curves.choice = choiceOf(viewOf(model.data));
        this._live.sweep.curves.changed.connect(() => this._savePicture(), this);
        this.addWidget(this._live);
      }
    }
    await this._show();
    // An update from the kernel has none. One from another view of this cell stays, or the two would never rest.
    if (!hasPicture(textOf(this._model.data['text/html']))) {
      this._savePicture();
    }
  }

  private _savePicture(): void {
    const [curves, { data }] = [this._live?.sweep.curves, this._model!];
    const before = textOf(data['text/html']);
    const html = curves?.asOf && !this.isDisposed ? this._picture.addTo(before, curves) : before;
    if (html !== before) {
      const view = { ...viewOf(data), metric: curves!.metric ?? '', scale: curves!.scale };
      this._model!.setData({ data: { ...data, 'text/html': html, [SWEEP_TYPE]: view } });
    }
  }

  private async _show(): Promise<void> {
    const { data, trusted } = this._model!;
    const host = this._saved.node;
    if (this._live?.sweep.table) {
      const { runId, name } = this._live.sweep.table.session;
      host.replaceChildren();
      if (runId !== this._runId) {
        this._runId = runId;
        removeFailure(this, name, this._workbench.trans);
      }
      void this._saveLatest(this._live.sweep);
    } else {
      await renderHTML({
        ...this._options,
        host,
        source: textOf(data['text/html']),
        trusted,
        shouldTypeset: false,
      });
    }
  }

  /** With no kernel, or after Retry failed, nothing else would put the result in the notebook. */
  private async _saveLatest(sweep: FollowedSweep): Promise<void> {
    const isOutdated = ({ phase, runId } = sweep.table!.session) => {
      const view = viewOf(this._model!.data);
      return view.runId !== runId || (phase === 'ended' && !view.finished);
    };
    if (this._isSaving || !isOutdated()) {
      return;
    }
    this._isSaving = true;
    const { rows } = viewOf(this._model!.data);
    const latest = await this._workbench.api
      .table(sweep.id, typeof rows === 'number' ? { limit: rows } : {})
      .catch(() => null);
    this._isSaving = false;
    if (latest && !this.isDisposed && sweep === this._live?.sweep && isOutdated(latest.session)) {
      const { data } = this._model!;
      const { runId, phase } = latest.session;
      const view = { ...viewOf(data), runId, finished: phase === 'ended' };
      // This renders the model again, and so also catches a change that came meanwhile.
      this._model!.setData({ data: { ...data, ...latest.data, [SWEEP_TYPE]: view } });
    }
  }
}

function viewOf(bundle: ReadonlyPartialJSONObject): ReadonlyPartialJSONObject {
  return entryOf(bundle, SWEEP_TYPE);
}
