/** The controls of a cell's output. */

import {
  caretDownEmptyThinIcon,
  caretUpEmptyThinIcon,
  closeIcon,
  downloadIcon,
  historyIcon,
  launchIcon,
  searchIcon,
  terminalIcon,
} from '@jupyterlab/ui-components';
import * as React from 'react';

import { AgainButton, Facts, FocusKeeper, IconButton, Links, Mark, Remarks, StopButton } from '../components';
import { ISession } from '../host/wire';
import type { IMatches } from '../terminal/screen';
import { Want } from '../terminal/wants';
import { connectionProblem, IState, stateOf } from '../wording';
import { IWorkbench } from '../workbench';
import { IViewData } from './format';
import { searchLog } from './log-search';
import { FollowedRun } from './run';

export interface ISearch {
  matches: IMatches;
  find(text: string, direction: 'next' | 'previous' | 'typed'): void;
  close(): void;
}

export interface IBarProps {
  workbench: IWorkbench;
  view: IViewData;
  run: FollowedRun;
  /** Whether a terminal is shown, rather than the saved HTML. */
  isLive: boolean;
  /** Whether the terminal lacks the run's earlier lines. */
  isCut: boolean;
  want: Want;
  search: ISearch | null;
  onFind: () => void;
  onShowTerminal: () => void;
}

export function Bar(props: IBarProps): React.ReactElement {
  const { workbench, view, run, isLive } = props;
  return (
    <FocusKeeper
      className={isLive ? 'jp-Sessions-bar' : 'jp-Sessions-savedBar'}
      role="group"
      aria-label={workbench.trans.__('Session %1', view.name)}
      onKeyDown={keepActivationKeys}
    >
      {isLive && run.session ? <LiveBar {...props} session={run.session} /> : <SavedBar {...props} />}
    </FocusKeeper>
  );
}

/** The notebook would take Enter on a button for "edit this cell". */
function keepActivationKeys(event: React.KeyboardEvent): void {
  const isPlain = !event.shiftKey && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (event.target !== event.currentTarget && isPlain && ['Enter', ' '].includes(event.key)) {
    event.stopPropagation();
  }
}

export function liveState(workbench: IWorkbench, session: ISession): IState {
  const problem = session.status === 'running' ? connectionProblem(workbench) : null;
  if (problem) {
    return { text: problem, tone: 'waiting' };
  }
  const state = stateOf(session, workbench);
  // The saved HTML has an exit code of 0 too. The sidebar and a notification have no room for it.
  return state.tone === 'success'
    ? { ...state, detail: workbench.trans.__('exit code %1', session.exitCode) }
    : state;
}

function LiveBar(props: IBarProps & { session: ISession }): React.ReactElement {
  const { workbench, view, run, session, search } = props;
  const { operations, trans } = workbench;
  const isRunning = session.status === 'running';
  const isAsking =
    props.want === 'input' && liveState(workbench, session).tone === 'active' && !session.readiness;
  const state: IState = isAsking
    ? { text: trans.__('waiting for input'), tone: 'waiting' }
    : liveState(workbench, session);
  return (
    <>
      <Mark tone={state.tone} />
      <span className="jp-Sessions-facts">
        <span className="jp-Sessions-name" title={session.cwd}>
          {session.name}
        </span>
        <Facts workbench={workbench} session={session} state={state} isAnnounced />
        {view.readOnly && isRunning && <span>{trans.__('read-only')}</span>}
        {!view.readOnly && isRunning && !session.stdin && <span>{trans.__('takes no input')}</span>}
        <Links session={session} />
        {/* Last, so that a long one is cut rather than a link. */}
        {!session.on && <span title={session.cwd}>{session.shortCwd}</span>}
      </span>
      {!view.readOnly && isRunning && session.stdin && (
        <span className="jp-Sessions-hint">{trans.__('Ctrl+M to leave')}</span>
      )}
      {props.want && (
        <span className="jp-Sessions-askHint">
          {props.want === 'input' ? trans.__('Click below to answer') : trans.__('Click below to type')}
        </span>
      )}
      {search && (
        <Search
          workbench={workbench}
          search={search}
          searchAll={props.isCut ? text => searchLog(workbench, session, text) : null}
        />
      )}
      <span className="jp-Sessions-buttons">
        {!view.readOnly && <StopButton workbench={workbench} session={session} />}
        {!view.readOnly && (session.listed || session.mode === 'command') && (
          <AgainButton workbench={workbench} session={session} onClick={() => run.runAgain()} />
        )}
        <IconButton icon={searchIcon} title={trans.__('Find')} onClick={props.onFind} />
        {!view.readOnly && session.listed && session.hasStarted && operations.canOpen && (
          <IconButton
            icon={launchIcon}
            title={trans.__('Open in panel')}
            onClick={() => operations.open(session)}
          />
        )}
        {run.hasPrevious && (
          <IconButton
            icon={historyIcon}
            title={trans.__("Download the previous run's log")}
            onClick={() => operations.downloadPrevious(session)}
          />
        )}
        <IconButton
          icon={downloadIcon}
          title={trans.__('Download log')}
          onClick={() => operations.download(session)}
        />
      </span>
      <Remarks session={session} />
      {props.isCut && (
        <span className="jp-Sessions-remarks">
          {trans.__('Earlier output is left out.')}{' '}
          <button type="button" className="jp-Sessions-link" onClick={() => operations.download(session)}>
            {trans.__('Download the whole log')}
          </button>
        </span>
      )}
    </>
  );
}

/** What stays of `%session open`. The saved HTML's button would start a shell if the session were gone. */
export function OpenButton({ workbench, view }: Pick<IBarProps, 'workbench' | 'view'>): React.ReactElement {
  return (
    <div className="jp-Sessions-savedBar" onKeyDown={keepActivationKeys}>
      <button type="button" className="jp-Sessions-open" onClick={() => void workbench.operations.open(view)}>
        <launchIcon.react tag="span" />
        {workbench.trans.__('Open %1 in a panel', view.name)}
      </button>
    </div>
  );
}

function SavedBar({ workbench, view, run, onShowTerminal }: IBarProps): React.ReactElement | null {
  const { operations, trans } = workbench;
  const isFinal = view.finished && run.runId === view.runId;
  const note = run.isMissing ? trans.__('This server does not have this run.') : connectionProblem(workbench);
  if (note) {
    return (
      <span className="jp-Sessions-note" data-quiet={isFinal || undefined}>
        {trans.__('Saved output.')} {note}
      </span>
    );
  }
  const download = async () => {
    await run.want();
    return run.session && operations.download(run.session);
  };
  return isFinal ? (
    <span className="jp-Sessions-buttons" data-quiet>
      {!view.readOnly && (
        <AgainButton workbench={workbench} session={run.session ?? view} onClick={() => run.runAgain()} />
      )}
      <IconButton icon={terminalIcon} title={trans.__('Show in a terminal')} onClick={onShowTerminal} />
      <IconButton icon={downloadIcon} title={trans.__('Download log')} onClick={download} />
    </span>
  ) : null;
}

function Search(props: {
  workbench: IWorkbench;
  search: ISearch;
  searchAll: ((text: string) => unknown) | null;
}): React.ReactElement {
  const { workbench, search, searchAll } = props;
  const { trans } = workbench;
  const [text, setText] = React.useState('');
  const { index, count } = search.matches;
  const onKeyDown = (event: React.KeyboardEvent) => {
    if (event.key === 'Enter' || event.key === 'Escape') {
      event.preventDefault();
      event.stopPropagation();
      return event.key === 'Escape'
        ? search.close()
        : search.find(text, event.shiftKey ? 'previous' : 'next');
    }
  };
  return (
    <span className="jp-Sessions-search" role="search">
      <input
        autoFocus
        value={text}
        placeholder={trans.__('Find')}
        aria-label={trans.__('Find in the terminal')}
        onKeyDown={onKeyDown}
        onChange={({ target }) => {
          setText(target.value);
          search.find(target.value, 'typed');
        }}
      />
      <span className="jp-Sessions-matches" aria-live="polite">
        {text && (index < 0 && count > 0 ? `${count}+` : `${index + 1}/${count}`)}
      </span>
      {searchAll && text && (
        <button type="button" className="jp-Sessions-link" onClick={() => searchAll(text)}>
          {trans.__('Search the whole log')}
        </button>
      )}
      <IconButton
        icon={caretUpEmptyThinIcon}
        title={trans.__('Previous match')}
        repeats
        onClick={() => search.find(text, 'previous')}
      />
      <IconButton
        icon={caretDownEmptyThinIcon}
        title={trans.__('Next match')}
        repeats
        onClick={() => search.find(text, 'next')}
      />
      <IconButton icon={closeIcon} title={trans.__('Close search')} onClick={() => search.close()} />
    </span>
  );
}
