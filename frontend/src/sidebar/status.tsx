/** What shows while the sidebar is closed: a count in the status bar, and a word when a long run ends or a sweep is held. */

import { Notification } from '@jupyterlab/apputils';
import { IStatusBar } from '@jupyterlab/statusbar';
import * as React from 'react';

import { LiveWidget } from '../components';
import { sessionsIcon } from '../icons';
import { NOTICE_MS, reporting } from '../operations';
import { endOfRun, runTime, stateOf } from '../wording';
import { IWorkbench } from '../workbench';

export function addCount(statusBar: IStatusBar, { sessions, trans }: IWorkbench, onClick: () => void): void {
  const countRunning = () => sessions.started.filter(each => each.status === 'running' && !each.sweep).length;
  const item = new LiveWidget(() => {
    const count = countRunning();
    const label = trans._n('%1 session is running', '%1 sessions are running', count);
    return (
      <button type="button" className="jp-Sessions-count" title={label} aria-label={label} onClick={onClick}>
        {count}
        <sessionsIcon.react tag="span" stylesheet="statusBar" />
      </button>
    );
  });
  item.addClass('jp-mod-highlighted');
  sessions.changed.connect(() => item.update());
  statusBar.registerStatusItem('jupyter-sessions:count', {
    item,
    align: 'left',
    rank: 1,
    isActive: () => countRunning() > 0,
    activeStateChanged: sessions.changed,
  });
}

/** The notification stays for as long as the sweep is held. */
export function announceHolds({ api, operations, sessions, trans }: IWorkbench): void {
  const shown = new Map<string, string>();
  sessions.updated.connect((_, session) => {
    const { name, runId, sweep } = session;
    if (sweep?.held.length && !shown.has(runId)) {
      const resume = () =>
        reporting(trans.__('Could not change %1.', name), () => api.pauseSweep(sweep.id, false));
      const actions = [
        { label: trans.__('Resume with the new code'), callback: () => void resume() },
        { label: trans.__('Open'), callback: () => void operations.open(session) },
      ];
      const sentence = trans.__('%1 is held, since %2 changed.', name, sweep.held.slice(0, 3).join(', '));
      shown.set(runId, Notification.warning(sentence, { autoClose: false, actions }));
    } else if (!sweep?.held.length && shown.has(runId)) {
      Notification.dismiss(shown.get(runId));
      shown.delete(runId);
    }
  });
}

export function announceLongRuns(workbench: IWorkbench): void {
  const { operations, sessions, trans } = workbench;
  sessions.ended.connect((_, session) => {
    const { notify, longRunSeconds } = workbench.settings;
    const isNews =
      session.mode === 'command' && session.endReason !== 'stopped' && !session.jobOf && !session.continuedBy;
    if (notify && isNews && runTime(session) >= longRunSeconds * 1000) {
      const type = stateOf(session, workbench).tone === 'success' ? 'success' : 'error';
      Notification.emit(endOfRun(session, workbench), type, {
        autoClose: NOTICE_MS,
        actions: [{ label: trans.__('Open'), callback: () => void operations.open(session) }],
      });
    }
  });
}
