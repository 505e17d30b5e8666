import { IDisposable } from '@lumino/disposable';
import { Signal } from '@lumino/signaling';

import { messageOf, statusOf } from '../host/api';
import { ISession, ITable } from '../host/wire';
import { connectionProblem } from '../wording';
import { IWorkbench } from '../workbench';
import { FollowedCurves } from './curves';

const PACE_MS = 1000;
const FIRST_ROWS = 30;
export const MAX_ROWS = 1000; // The host's limit.

/** A sweep's table, read again whenever the host tells of a change, and each second while jobs run. */
export class FollowedSweep implements IDisposable {
  readonly changed = new Signal<this, void>(this);
  readonly curves: FollowedCurves;
  table: ITable | null = null;
  /** Why the table is not current. */
  problem: string | null = null;
  sort: { heading: string; descending: boolean } | null = null;
  limit = FIRST_ROWS;
  isDisposed = false;

  private _timer: number | undefined;
  private _isReading = false;
  private _isOutdated = false;

  constructor(
    private readonly _workbench: IWorkbench,
    readonly id: string,
  ) {
    this.curves = new FollowedCurves(_workbench, id);
    _workbench.sessions.updated.connect((_, session) => this._onUpdate(session), this);
    _workbench.socket.stateChanged.connect(() => void this._read(), this);
    void this._read();
  }

  dispose(): void {
    this.isDisposed = true;
    window.clearTimeout(this._timer);
    this.curves.follow(null);
    Signal.clearData(this.curves);
    Signal.clearData(this);
  }

  /** Upwards, then downwards, and then failures first again. */
  sortBy(heading: string): void {
    const isSame = this.sort?.heading === heading;
    this.sort = isSame && this.sort?.descending ? null : { heading, descending: isSame };
    void this._read();
  }

  showMore(): void {
    this.limit = Math.min(this.limit * 4, MAX_ROWS);
    void this._read();
  }

  private _onUpdate({ sweep, runId, phase }: ISession): void {
    if (sweep?.id === this.id) {
      const shown = this.table?.session;
      const isSame = runId === shown?.runId && phase === shown.phase && sweep.paused === shown.sweep?.paused;
      return isSame ? this._readSoon() : void this._read();
    }
  }

  private _readSoon(): void {
    this._timer ??= window.setTimeout(() => void this._read(), PACE_MS);
  }

  /** One at a time, so that a busy host is not asked faster than it answers. */
  private async _read(): Promise<void> {
    window.clearTimeout(this._timer);
    this._timer = undefined;
    this._isOutdated = this._isReading;
    if (this._isReading || this.isDisposed) {
      return;
    }
    this._isReading = true;
    const { sort, limit } = this;
    const order = { limit, ...(sort && { sort: sort.heading, descending: Number(sort.descending) }) };
    try {
      [this.table, this.problem] = [await this._workbench.api.table(this.id, order), null];
    } catch (error) {
      this.table = statusOf(error) === 404 ? null : this.table;
      this.problem = connectionProblem(this._workbench) ?? messageOf(error);
    }
    this._isReading = false;
    this.changed.emit();
    this.curves.follow(this.isDisposed ? null : this.table);
    if (this._isOutdated) {
      void this._read();
    } else if (this.table?.session.sweep?.counts.running) {
      this._readSoon();
    }
  }
}
