/** The pieces that a cell's bar and the sidebar have in common. */

import { Button, LabIcon, ReactWidget, refreshIcon, stopIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

import { isLive } from './host/sessions';
import { ISession } from './host/wire';
import { ignoreHeldEnter } from './key-repeat';
import { canRetry, duration, IState, runTime, Tone } from './wording';
import { IWorkbench } from './workbench';

/** Calls `render` again at each `update()`. */
export class LiveWidget extends ReactWidget {
  constructor(protected readonly render: () => React.ReactElement | null) {
    super();
  }
}

interface IIconButtonProps {
  icon: LabIcon;
  /** The tooltip. */
  title: string;
  /** The accessible name, if it must say more: which session, in a list of them. */
  label?: string;
  busy?: boolean;
  /** Whether a double click or a held Enter acts more than once. */
  repeats?: boolean;
  onClick: () => unknown;
}

/** A busy button stays focusable, which a disabled one would not. */
export function IconButton(props: IIconButtonProps): React.ReactElement {
  const { icon, title, label, busy, repeats, onClick } = props;
  return (
    <Button
      minimal
      type="button"
      className="jp-Sessions-button"
      title={title}
      aria-label={label ?? title}
      aria-disabled={busy || undefined}
      data-repeats={repeats}
      onClick={() => void (busy || onClick())}
      onKeyDown={repeats ? undefined : ignoreHeldEnter}
    >
      <icon.react tag="span" aria-hidden />
    </Button>
  );
}

interface IRunProps {
  workbench: IWorkbench;
  session: ISession;
}

export function StopButton({ workbench, session }: IRunProps): React.ReactElement | null {
  const { operations, trans } = workbench;
  return isLive(session) ? (
    <IconButton
      icon={stopIcon}
      title={trans.__('Stop')}
      label={trans.__('Stop %1', session.name)}
      busy={operations.pending.has(session.runId)}
      onClick={() => operations.stop(session)}
    />
  ) : null;
}

export function AgainButton(props: {
  workbench: IWorkbench;
  session: Pick<ISession, 'runId' | 'name'> & Partial<ISession>;
  onClick: () => unknown;
}): React.ReactElement | null {
  const { operations, trans } = props.workbench;
  const { runId, name, mode, sweep, jobOf, status, label } = props.session;
  if (sweep ?? jobOf) {
    const isDue = sweep ? canRetry({ sweep }) : status === 'exited' && label?.tone !== 'good';
    // Always there, so that Stop never moves into its place.
    return (
      <IconButton
        icon={refreshIcon}
        title={trans.__('Retry failed')}
        label={trans.__('Retry %1', name)}
        busy={!isDue || operations.pending.has(runId)}
        onClick={props.onClick}
      />
    );
  }
  const isShell = mode === 'interactive';
  return (
    <IconButton
      icon={refreshIcon}
      title={isShell ? trans.__('Restart') : trans.__('Run again')}
      label={isShell ? trans.__('Restart %1', name) : trans.__('Run %1 again', name)}
      busy={operations.pending.has(runId)}
      onClick={props.onClick}
    />
  );
}

/** Each tone has a shape as well as a colour. The words beside it say the same. */
export function Mark({ tone }: { tone: Tone }): React.ReactElement {
  return <span className="jp-Sessions-mark" data-tone={tone} aria-hidden />;
}

export function Links({ session }: { session: ISession }): React.ReactElement | null {
  return session.status === 'running' && session.links.length > 0 ? (
    <span className="jp-Sessions-links">
      {session.links.map((link, index) => (
        <a key={index} href={link} title={link} target="_blank" rel="noopener noreferrer">
          {session.urls[index]?.replace(/^http:\/\/|\/$/g, '')}
        </a>
      ))}
    </span>
  ) : null;
}

/** "failed · exit code 2 · 3 s". With `isAnnounced`, a screen reader says when the first word changes. */
export function Facts(props: IRunProps & { state: IState; isAnnounced?: boolean }): React.ReactElement {
  const { session, state, workbench } = props;
  const [{ trans }, { startsAt }] = [workbench, session];
  const hasEnded = session.endedAt !== null;
  return (
    <>
      <span
        className="jp-Sessions-state"
        role={props.isAnnounced ? 'status' : undefined}
        data-tone={state.tone}
      >
        {state.text}
      </span>
      {startsAt ? (
        <Clock
          everyMs={1000}
          text={() => trans.__('restarts in %1', duration(startsAt - Date.now() + 999, trans))}
        />
      ) : (
        state.detail && <span title={state.detail}>{state.detail}</span>
      )}
      {session.hasStarted && !session.members?.length && (
        <Clock everyMs={hasEnded ? null : 1000} text={() => duration(runTime(session), trans, hasEnded)} />
      )}
      {session.on && <span>{trans.__('on %1', session.on)}</span>}
      {session.startedBy && <span>{trans.__('by %1', session.startedBy)}</span>}
    </>
  );
}

/** Why it was lost or never started, and whether output is missing. */
export function Remarks({ session }: { session: ISession }): React.ReactElement | null {
  const { remarks } = session.label;
  return remarks.length > 0 ? <span className="jp-Sessions-remarks">{remarks.join(' ')}</span> : null;
}

/** Text that changes with the time. It is drawn again by the browser's clock, and asks the host nothing. */
export function Clock({ everyMs, text }: { everyMs: number | null; text: () => string }): React.ReactElement {
  const [, tick] = React.useReducer((ticks: number) => ticks + 1, 0);
  React.useEffect(() => {
    const timer = everyMs === null ? undefined : window.setInterval(tick, everyMs);
    return () => window.clearInterval(timer);
  }, [everyMs]);
  return <span className="jp-Sessions-time">{text()}</span>;
}

/** Takes the focus when the control that had it goes away, as Stop does. It would fall to the page's top. */
export class FocusKeeper extends React.Component<React.HTMLAttributes<HTMLDivElement>> {
  private readonly _node = React.createRef<HTMLDivElement>();

  override getSnapshotBeforeUpdate(): boolean {
    return this._node.current?.contains(document.activeElement) ?? false;
  }

  override componentDidUpdate(_props: unknown, _state: unknown, hadFocus: boolean): void {
    if (hadFocus && document.activeElement === document.body) {
      this._node.current?.focus({ preventScroll: true });
    }
  }

  override render(): React.ReactElement {
    return <div ref={this._node} tabIndex={-1} {...this.props} />;
  }
}
