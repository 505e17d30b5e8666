import { IDisposable } from '@lumino/disposable';
import { Signal } from '@lumino/signaling';

import { continues } from '../host/sessions';
import { ISession } from '../host/wire';
import { IWorkbench } from '../workbench';

const PURGE_MS = 500; // A purge takes a run off the list, and then erases it with no further event.

/**
 * The run that one output shows. It moves on to the run that continues it, and asks the host nothing until
 * `want` is called, so that a notebook full of finished runs opens without a request.
 */
export class FollowedRun implements IDisposable {
  readonly changed = new Signal<this, void>(this);
  session: ISession | null = null;
  /** This server does not have it. */
  isMissing = false;
  /** Whether it moved on while this page watched. An earlier move is found again at every opening. */
  hasMoved = false;
  /** Whether it has moved on from another run, now or before the notebook was saved. */
  hasPrevious = false;
  isDisposed = false;

  private _isWanted = false;
  private _lookUp: Promise<void> | null = null;

  constructor(
    private readonly _workbench: IWorkbench,
    public runId: string,
    /** False for a final record, which a run from before this page was opened does not replace. */
    private readonly _catchesUp: boolean,
  ) {
    const { sessions } = _workbench;
    this.session = sessions.get(runId) ?? null;
    sessions.updated.connect((_, session) => this._onUpdate(session), this);
    sessions.changed.connect(() => void this._refresh(), this);
  }

  dispose(): void {
    this.isDisposed = true;
    Signal.clearData(this);
  }

  /** Find out about it, also if it has left the list. */
  async want(): Promise<void> {
    this._isWanted = true;
    await (this.session?.listed === false ? this._find() : this._refresh()); // It may have been erased since.
  }

  async runAgain(): Promise<void> {
    await this.want();
    const next = this.session && (await this._workbench.operations.runAgain(this.session));
    if (next && next.runId !== this.runId) {
      this.hasMoved = true;
      this._set(this._workbench.sessions.get(next.runId) ?? next);
    }
  }

  setMissing(): void {
    this.isMissing = true;
    this.session = null;
    this.changed.emit();
  }

  private _onUpdate(session: ISession): void {
    if (session.runId === this.runId) {
      this._set(session);
      if (!session.listed) {
        window.setTimeout(() => void (this.isDisposed || this._find()), PURGE_MS);
      }
    } else if (this.session && continues(session, this.session)) {
      this.hasMoved = true;
      this._set(session);
    }
  }

  /** An event is missed while the connection is lost, and a run that has left the list sends none. */
  private _refresh(): Promise<void> | null {
    const { sessions } = this._workbench;
    const next = this._catchesUp && this.session?.watched && sessions.continuing(this.session);
    if (next) {
      this._set(next);
    }
    const isKnown = sessions.get(this.runId) || this.session?.listed === false || this.isMissing;
    if (this._isWanted && sessions.isCurrent && !isKnown) {
      this._lookUp ??= this._find().finally(() => (this._lookUp = null));
    }
    return this._lookUp;
  }

  private async _find(): Promise<void> {
    const { api, sessions } = this._workbench;
    const runId = this.runId;
    const found = await api.find(runId).catch(() => undefined); // The next event tries again.
    if (found === undefined || runId !== this.runId || sessions.get(runId)) {
      return;
    }
    if (found === null) {
      return this.setMissing();
    }
    const next = this._catchesUp ? sessions.continuing(found) : undefined;
    this._set(next ?? found);
  }

  private _set(session: ISession): void {
    this.hasPrevious ||= session.runId !== this.runId;
    this.runId = session.runId;
    this.session = session;
    this.isMissing = false;
    this.changed.emit();
  }
}
