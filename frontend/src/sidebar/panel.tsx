import { PathExt } from '@jupyterlab/coreutils';
import { addIcon, PanelWithToolbar, refreshIcon, SidePanel, ToolbarButton } from '@jupyterlab/ui-components';
import { Message } from '@lumino/messaging';
import { AccordionPanel, Widget } from '@lumino/widgets';
import * as React from 'react';

import { IconButton, LiveWidget } from '../components';
import { isLive } from '../host/sessions';
import { ISession } from '../host/wire';
import { sessionsIcon } from '../icons';
import { connectionProblem } from '../wording';
import { IWorkbench } from '../workbench';
import { Cleared } from './cleared';
import { ActionList, SessionList } from './lists';
import { Project } from './project';
import { QueueList } from './queues';

/** It draws, and reads the project's files, only while it is in sight. */
export class Sidebar extends SidePanel {
  private readonly _parts: Widget[] = [];
  private readonly _cleared: Cleared;

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _project: Project,
  ) {
    super();
    const { sessions, operations, socket, trans } = _workbench;
    const shared = { workbench: _workbench, project: _project };
    this._cleared = new Cleared(_workbench.api.settings.baseUrl);
    this.id = 'jupyter-sessions';
    this.addClass('jp-Sessions-sidebar');
    this.title.icon = sessionsIcon;
    this.title.caption = trans.__('Sessions');
    this.node.setAttribute('role', 'region');
    this.node.setAttribute('aria-label', trans.__('Sessions'));

    this.header.addWidget(this._part(() => this._renderHeader()));
    this._addSection(trans.__('Actions'), () => <ActionList {...shared} />);
    const isInSight = () => this.isVisible;
    this._addSection(trans.__('Running'), label => (
      <>
        <QueueList workbench={_workbench} isInSight={isInSight} />
        <SessionList
          {...shared}
          label={label}
          empty={trans.__('Nothing is running.')}
          sessions={sessions.running.filter(each => _project.matches(each.name))}
        />
      </>
    ));
    const recent = this._addSection(trans.__('Recent'), label => this._renderRecent(label));
    const clear = () =>
      this._setCleared(this._ended.filter(each => _project.matches(each.name) || this._cleared.has(each)));
    const tooltip = trans.__('Hide these runs here. Their names, logs and results stay.');
    recent.toolbar.addItem('clear', new ToolbarButton({ label: trans.__('Clear'), tooltip, onClick: clear }));
    (this.content as AccordionPanel).setRelativeSizes([4, 3, 3]);

    for (const source of [sessions, operations, _project]) {
      source.changed.connect(() => this.update(), this);
    }
    socket.stateChanged.connect(() => socket.state === 'open' && this.refresh(), this);
  }

  /** Read the project's actions again. */
  refresh(): void {
    if (this.isVisible) {
      void this._project.read();
    }
  }

  protected override onAfterShow(): void {
    this.refresh();
    this.update();
  }

  protected override onAfterAttach(): void {
    this.onAfterShow();
  }

  protected override onActivateRequest(): void {
    this.node.querySelector<HTMLElement>('.jp-Sessions-list')?.focus();
  }

  protected override onUpdateRequest(message: Message): void {
    super.onUpdateRequest(message);
    if (this.isVisible) {
      this._parts.forEach(part => part.update());
    }
  }

  /** The latest first. One that is being closed leaves at once. */
  private get _ended(): ISession[] {
    const { sessions, operations } = this._workbench;
    return sessions.all
      .filter(each => !isLive(each) && operations.pending.get(each.runId) !== 'close')
      .sort((a, b) => b.endedAt! - a.endedAt!);
  }

  private _setCleared(sessions: ISession[]): void {
    this._cleared.set(sessions);
    this.update();
  }

  private _renderRecent(label: string): React.ReactElement {
    const { trans } = this._workbench;
    const ended = this._ended.filter(each => this._project.matches(each.name));
    const shown = ended.filter(each => !this._cleared.has(each));
    const hidden = ended.length - shown.length;
    return (
      <>
        <SessionList
          workbench={this._workbench}
          project={this._project}
          label={label}
          empty={trans.__('Runs that have ended appear here.')}
          sessions={shown}
        />
        {hidden > 0 && (
          <p className="jp-Sessions-empty">
            <button type="button" className="jp-Sessions-link" onClick={() => this._setCleared([])}>
              {trans._n('Show %1 cleared run', 'Show %1 cleared runs', hidden)}
            </button>
          </p>
        )}
      </>
    );
  }

  private _addSection(label: string, render: (label: string) => React.ReactElement): PanelWithToolbar {
    const section = new PanelWithToolbar();
    section.title.label = label;
    section.addWidget(this._part(() => render(label)));
    section.addClass('jp-Sessions-section');
    this.addWidget(section);
    return section;
  }

  private _part(render: () => React.ReactElement): Widget {
    const part = new LiveWidget(render);
    this._parts.push(part);
    return part;
  }

  private _renderHeader(): React.ReactElement {
    const { socket, trans } = this._workbench;
    const root = this._project.found?.root;
    const problem = connectionProblem(this._workbench);
    const refresh = () => {
      socket.retry();
      this.refresh();
    };
    return (
      <>
        <div className="jp-Sessions-header">
          <h2>{trans.__('Sessions')}</h2>
          <span className="jp-Sessions-project" title={root}>
            {root && (PathExt.basename(root) || root)}
          </span>
          <IconButton
            icon={addIcon}
            title={trans.__('New shell')}
            onClick={() => this._project.startShell()}
          />
          <IconButton icon={refreshIcon} title={trans.__('Refresh actions')} onClick={refresh} />
        </div>
        <input
          type="search"
          className="jp-Sessions-filter"
          placeholder={trans.__('Filter by name')}
          aria-label={trans.__('Filter by name')}
          onChange={({ target }) => {
            this._project.filter = target.value;
            this.update();
          }}
        />
        <div role="status">{problem && <p className="jp-Sessions-problem">{problem}</p>}</div>
      </>
    );
  }
}
