import { ISession } from '../host/wire';

/** The ended runs that Clear has put out of sight in this browser. The host keeps them as they are. */
export class Cleared {
  private readonly _key: string;
  private _runIds = new Set<string>();

  constructor(baseUrl: string) {
    this._key = `jupyter-sessions:cleared:${baseUrl}`;
    try {
      this._runIds = new Set(localStorage.getItem(this._key)?.split(' '));
    } catch {
      // Storage is turned off, so Clear lasts as long as the page.
    }
  }

  has({ runId }: ISession): boolean {
    return this._runIds.has(runId);
  }

  set(sessions: ISession[]): void {
    this._runIds = new Set(sessions.map(each => each.runId));
    try {
      localStorage.setItem(this._key, [...this._runIds].join(' '));
    } catch (error) {
      console.warn('jupyter-sessions cannot remember which runs were cleared.', error);
    }
  }
}
