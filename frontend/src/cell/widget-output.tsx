/**
 * A dashboard or a terminal widget in a cell. It is the ipywidget while a kernel has that, and afterwards the
 * same runs straight from the host.
 */

import { IRenderMime, IRenderMimeRegistry, MimeModel } from '@jupyterlab/rendermime';
import { Panel } from '@lumino/widgets';
import * as React from 'react';

import { FocusKeeper, LiveWidget } from '../components';
import { SessionRow } from '../sidebar/lists';
import { IWorkbench } from '../workbench';
import { entryOf, MIME_TYPE } from './format';

export const WIDGET_TYPE = 'application/vnd.jupyter-sessions.widget+json';
const IPYWIDGET_TYPE = 'application/vnd.jupyter.widget-view+json';
const CHECK_MS = 500; // A kernel's connection has no signal for a comm that opens or closes.

/** The renderers of the notebook or console whose kernel has that widget, if there is one. */
export type OwnerOf = (modelId: string) => IRenderMimeRegistry | undefined;

export class WidgetOutput extends Panel implements IRenderMime.IRenderer {
  private readonly _timer = window.setInterval(() => void this._choose(), CHECK_MS);
  private _model: IRenderMime.IMimeModel | null = null;
  /** A copy, since ipywidgets empties its `model_id` when the view goes. */
  private _source = { model_id: '' };
  private _ipywidget: IRenderMime.IRenderer | null = null;
  private _standIn: IRenderMime.IRenderer | null = null;
  private _hasLostKernel = false;

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _rendermime: IRenderMimeRegistry,
    private readonly _ownerOf: OwnerOf,
  ) {
    super();
  }

  override dispose(): void {
    window.clearInterval(this._timer);
    super.dispose();
  }

  async renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    if (this._model && modelIdOf(model) !== modelIdOf(this._model)) {
      [...this.widgets].forEach(each => each.dispose());
      this._ipywidget = this._standIn = null;
      this._hasLostKernel = false;
    }
    this._model = model;
    await this._standIn?.renderModel(model);
    await this._choose();
  }

  private async _choose(): Promise<void> {
    const model = this._model;
    if (!model || (this._ipywidget && !this._source.model_id)) {
      return; // It was closed, and stays out of sight.
    }
    this._hasLostKernel ||= this.node.querySelector('.jp-mod-kernelGone') !== null;
    const owner = this._hasLostKernel ? undefined : this._ownerOf(modelIdOf(model));
    if (owner && !this._ipywidget) {
      this._standIn?.dispose();
      this._standIn = null;
      this._source = { ...entryOf(model.data, IPYWIDGET_TYPE), model_id: modelIdOf(model) };
      this.addWidget((this._ipywidget = owner.createRenderer(IPYWIDGET_TYPE)));
      await this._ipywidget.renderModel(new MimeModel({ data: { [IPYWIDGET_TYPE]: this._source } }));
    } else if (!owner && !this._standIn) {
      this._ipywidget?.dispose();
      this._ipywidget = null;
      this._standIn =
        MIME_TYPE in model.data
          ? this._rendermime.createRenderer(MIME_TYPE)
          : new ProjectRuns(this._workbench, this._rendermime.createRenderer('text/html'));
      this.addWidget(this._standIn);
      await this._standIn.renderModel(model);
    }
  }
}

/** A dashboard's sessions, or its saved table if this server has none of them. */
class ProjectRuns extends Panel implements IRenderMime.IRenderer {
  private readonly _list = new LiveWidget(() => this._render());
  private _root: string | null = null;

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _saved: IRenderMime.IRenderer,
  ) {
    super();
    this.addWidget(this._list);
    this.addWidget(_saved);
    for (const source of [_workbench.sessions, _workbench.operations]) {
      source.changed.connect(() => this._list.update(), this);
    }
  }

  renderModel(model: IRenderMime.IMimeModel): Promise<void> {
    const { project } = entryOf(model.data, WIDGET_TYPE);
    this._root = typeof project === 'string' ? project : null;
    this._list.update();
    return this._saved.renderModel(model);
  }

  private _render(): React.ReactElement {
    const [workbench, root] = [this._workbench, this._root];
    const { sessions, trans } = workbench;
    const runs =
      root && sessions.isCurrent
        ? sessions.all.filter(each => `${each.project ?? each.cwd}/`.startsWith(`${root}/`))
        : [];
    this._saved.setHidden(runs.length > 0);
    return (
      <FocusKeeper className="jp-Sessions-list jp-Sessions-projectRuns">
        <ul aria-label={trans.__('Sessions of the project')}>
          {runs.map(session => (
            <SessionRow key={session.sessionId} workbench={workbench} root={root!} session={session} />
          ))}
        </ul>
        <p className="jp-Sessions-empty">
          {runs.length > 0
            ? trans.__('Run the cell again for the actions, CPU and memory.')
            : trans.__('Saved output. Run the cell again to see it live.')}
        </p>
      </FocusKeeper>
    );
  }
}

function modelIdOf(model: IRenderMime.IMimeModel): string {
  const { model_id: id } = entryOf(model.data, IPYWIDGET_TYPE);
  return typeof id === 'string' ? id : '';
}
