import { Signal } from '@lumino/signaling';

import { Socket } from './socket';
import { Frame, ISession } from './wire';

/** The host's list, kept current by its events. */
export class Sessions {
  /** The list changed, or the connection did. */
  readonly changed = new Signal<this, void>(this);
  /** One session's new state. It may have left the list. */
  readonly updated = new Signal<this, ISession>(this);
  /** A session that was seen running has ended. */
  readonly ended = new Signal<this, ISession>(this);
  /** False until the list has come, and while the connection is lost. */
  isCurrent = false;

  private readonly _listed = new Map<string, ISession>();

  constructor(socket: Socket) {
    socket.stateChanged.connect(() => {
      this.isCurrent = false;
      socket.send('subscribe');
      this.changed.emit();
    });
    socket.received.connect((_, frame) => this._onFrame(frame));
  }

  /** Oldest first, and one for each session id: a rerun that waits takes over once the last run has ended. */
  get all(): ISession[] {
    const byId = new Map<string, ISession>();
    for (const session of [...this._listed.values()].sort((a, b) => a.createdAt - b.createdAt)) {
      // A sweep's own run stands for its jobs.
      if (!session.jobOf && byId.get(session.sessionId)?.status !== 'running') {
        byId.set(session.sessionId, session);
      }
    }
    return [...byId.values()];
  }

  get started(): ISession[] {
    return [...this._listed.values()].filter(session => session.hasStarted);
  }

  /** The latest listed run that continues this one. */
  continuing(run: ISession): ISession | undefined {
    const found = [...this._listed.values()].filter(next => continues(next, run));
    return found.sort((a, b) => a.createdAt - b.createdAt).pop();
  }

  /** Or pending. */
  get running(): ISession[] {
    return this.all.filter(isLive);
  }

  get(runId: string): ISession | undefined {
    return this._listed.get(runId);
  }

  private _onFrame(frame: Frame): void {
    if (frame.t === 'sessions') {
      const kept = new Set(frame.sessions.map(session => session.runId));
      [...this._listed.keys()].filter(runId => !kept.has(runId)).forEach(gone => this._listed.delete(gone));
      frame.sessions.forEach(session => this._put(session));
      this.isCurrent = true;
      this.changed.emit();
    } else if (frame.t === 'session') {
      this._put(frame.session);
      this.changed.emit();
    }
  }

  private _put(session: ISession): void {
    const wasRunning = this._listed.get(session.runId)?.status === 'running';
    if (session.listed) {
      this._listed.set(session.runId, session);
    } else {
      this._listed.delete(session.runId);
    }
    this.updated.emit(session);
    if (wasRunning && session.status === 'exited') {
      this.ended.emit(session);
    }
  }
}

/** A group's own run ends once its services are up, and a watch goes on after its run. */
export function isLive(session: ISession): boolean {
  const isWatching = session.watched && session.listed;
  return (
    session.status === 'running' ||
    isWatching ||
    (session.members?.some(each => each.phase !== 'ended') ?? false)
  );
}

/**
 * Whether `next` came from Run again or an automatic restart of `run`. Those keep the session id, while
 * another cell that runs the same action gets a new one, and so leaves the first cell's record alone.
 */
export function continues(next: ISession, run: ISession): boolean {
  return (
    // A watch's round may end with a failed need, and never start.
    (next.hasStarted || (run.watched && next.listed && next.phase === 'ended')) &&
    next.sessionId === run.sessionId &&
    next.createdAt > run.createdAt &&
    next.name === run.name &&
    next.project === run.project
  );
}
