/** The rows of the sidebar. */

import { PathExt } from '@jupyterlab/coreutils';
import { closeIcon, runIcon, stopIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

import {
  AgainButton,
  Clock,
  Facts,
  FocusKeeper,
  IconButton,
  Links,
  Mark,
  Remarks,
  StopButton,
} from '../components';
import { isLive } from '../host/sessions';
import { IAction, ISession } from '../host/wire';
import { ignoreHeldEnter } from '../key-repeat';
import { ago, stateOf } from '../wording';
import { IWorkbench } from '../workbench';
import { Project } from './project';

interface IProps {
  workbench: IWorkbench;
  project: Project;
}

export function ActionList({ workbench, project }: IProps): React.ReactElement {
  const { trans } = workbench;
  const problems =
    project.error && !workbench.socket.refusal ? [project.error] : (project.found?.problems ?? []);
  const empty = trans.__(
    'No actions here. They come from jupyter-sessions.toml, a Makefile, package.json and more.',
  );
  return (
    <List
      label={trans.__('Actions')}
      empty={project.filter ? trans.__('No match.') : project.found && problems.length === 0 ? empty : null}
      problems={problems}
    >
      {(project.found?.actions ?? [])
        .filter(action => project.matches(action.id))
        .map(action => (
          <ActionRow key={action.id} workbench={workbench} project={project} action={action} />
        ))}
    </List>
  );
}

function ActionRow({ workbench, project, action }: IProps & { action: IAction }): React.ReactElement {
  const { operations, trans } = workbench;
  const last = project.sessionOf(action);
  const session = last && isLive(last) ? last : undefined;
  const state = last && stateOf(last, workbench);
  const mayRun = action.problem === null && !project.isStarting(action.id);
  const summary = action.description || action.command || trans.__('Runs %1', action.needs.join(', '));
  const detail =
    action.problem ?? (session?.waitingFor ? trans.__('Waiting for %1', session.waitingFor) : summary);
  return (
    <li className="jp-Sessions-row" data-problem={action.problem ? '' : undefined}>
      {state ? <Mark tone={state.tone} /> : <span />}
      <span className="jp-Sessions-name" title={`${action.id} (${action.source})`}>
        {action.id}
      </span>
      <span className="jp-Sessions-buttons">
        <IconButton
          icon={session ? stopIcon : runIcon}
          title={action.problem ?? (session ? trans.__('Stop') : trans.__('Run'))}
          label={session ? trans.__('Stop %1', action.id) : trans.__('Run %1', action.id)}
          busy={session ? operations.pending.has(session.runId) : !mayRun}
          onClick={() => (session ? operations.stop(session) : project.run(action.id))}
        />
      </span>
      <span className="jp-Sessions-detail" title={action.problem ?? action.command}>
        {state && !session && (
          <>
            <span className="jp-Sessions-state" data-tone={state.tone}>
              {state.text}
            </span>
            {' · '}
          </>
        )}
        {detail}
      </span>
    </li>
  );
}

export function SessionList(
  props: IProps & { label: string; empty: string; sessions: ISession[] },
): React.ReactElement {
  const { workbench, project } = props;
  const empty = project.filter ? workbench.trans.__('No match.') : props.empty;
  return (
    <List label={props.label} empty={workbench.sessions.isCurrent ? empty : null}>
      {props.sessions.map(session => (
        <SessionRow
          key={session.sessionId}
          workbench={workbench}
          root={project.found?.root}
          session={session}
        />
      ))}
    </List>
  );
}

export function SessionRow(props: {
  workbench: IWorkbench;
  root?: string;
  session: ISession;
}): React.ReactElement {
  const { workbench, root, session } = props;
  const { operations, trans } = workbench;
  const [{ name }, endedAt] = [session, isLive(session) ? null : session.endedAt];
  const state = stateOf(session, workbench);
  const home = session.project ?? session.cwd;
  const isElsewhere = !`${home}/`.startsWith(`${root}/`);
  return (
    <li className="jp-Sessions-row">
      <Mark tone={state.tone} />
      <button
        type="button"
        className="jp-Sessions-name"
        title={trans.__('Open %1 (%2)', name, session.cwd)}
        aria-label={trans.__('Open %1', name)}
        onClick={() => void operations.open(session)}
        onKeyDown={ignoreHeldEnter}
      >
        {name}
      </button>
      <span className="jp-Sessions-buttons">
        <StopButton workbench={workbench} session={session} />
        <AgainButton workbench={workbench} session={session} onClick={() => operations.runAgain(session)} />
        <IconButton
          icon={closeIcon}
          title={trans.__('Close')}
          label={trans.__('Close %1', name)}
          busy={operations.pending.has(session.runId)}
          onClick={() => operations.close(session)}
        />
      </span>
      <span className="jp-Sessions-detail jp-Sessions-facts">
        <Facts workbench={workbench} session={session} state={state} />
        {endedAt && <Clock everyMs={30_000} text={() => ago(endedAt, trans)} />}
        {isElsewhere && <span title={home}>{trans.__('in %1', PathExt.basename(home) || home)}</span>}
      </span>
      <Remarks session={session} />
      <Links session={session} />
    </li>
  );
}

function List(props: {
  label: string;
  empty: string | null;
  problems?: string[];
  children: React.ReactElement[];
}): React.ReactElement {
  return (
    <FocusKeeper className="jp-Sessions-list" onKeyDown={moveByArrows}>
      {props.problems?.map((problem, index) => (
        <p key={index} className="jp-Sessions-problem">
          {problem}
        </p>
      ))}
      {props.children.length > 0 ? (
        <ul aria-label={props.label}>{props.children}</ul>
      ) : (
        <p className="jp-Sessions-empty">{props.empty}</p>
      )}
    </FocusKeeper>
  );
}

/** Up and Down go by rows, where Tab goes by buttons. */
function moveByArrows(event: React.KeyboardEvent<HTMLElement>): void {
  const rows = [...event.currentTarget.querySelectorAll('li')];
  const here = rows.findIndex(row => row.contains(event.target as Node));
  const next = { ArrowDown: here + 1, ArrowUp: here - 1, Home: 0, End: rows.length - 1 }[event.key];
  if (next !== undefined) {
    event.preventDefault();
    event.stopPropagation();
    rows[next]?.querySelector('button')?.focus();
  }
}
