/**
 * A run that the user has just started gets the keyboard when it first wants keys, unless they are typing
 * somewhere else. Whenever it does not get it, it says that it waits.
 */

import type { Want } from './wants';

/** The window's event by which a dashboard, which has no terminals, tells of a run that it has started. */
export const STARTED = 'jupyter-sessions:started';

/** Where a run's keys are typed. */
export interface ISeat {
  hasFocus(): boolean;
  /** Whether it may be given the keyboard unasked. */
  mayFocus(): boolean;
  focus(): void;
  /** Say that it waits, until the function that is returned is called. */
  announce?(want: Want): () => void;
}

export class Claim {
  /** Whether it has yet to want keys. */
  isFirst = true;

  /** What the user has heard of since they last typed, so that a program that loops does not nag. */
  private _told: Want = null;
  private _withdraw: (() => void) | undefined;

  constructor(private readonly _seat: ISeat) {}

  update(want: Want): void {
    const seat = this._seat;
    const isNews = want !== null && want !== this._told && this._told !== 'input';
    if (isNews || want === null || seat.hasFocus()) {
      this._withdraw?.();
      this._withdraw = undefined;
    }
    if (isNews) {
      this._told = want;
      if (!this.take() && !seat.hasFocus()) {
        this._withdraw = seat.announce?.(want);
      }
    }
  }

  /** Take the keyboard if it may, the first time only. */
  take(): boolean {
    const takes = this.isFirst && this._seat.mayFocus();
    this.isFirst = false;
    if (takes) {
      this._seat.focus();
    }
    return takes;
  }

  onInput(): void {
    this._told = null;
  }
}
