/** What a run wants from the keyboard. No event says that a program has begun to read, so the host is asked. */

import { IScreen, ISession } from '../host/wire';

/** `input` is a prompt. `keys` is a program that reads key by key, as an editor or a menu does. */
export type Want = 'input' | 'keys' | null;

// After output. The host takes a line for a prompt only once 300 ms have passed. The last pause repeats.
const PAUSES_MS = [350, 250, 400, 500, 1000];
// A person may begin to answer sooner than that, so a first prompt is also looked for at once.
const EAGER_MS = 20;

export function mayWantKeys({ status, stdin, tty, readiness }: ISession): boolean {
  return status === 'running' && stdin && tty && readiness !== 'ready';
}

export function wantOf({
  session,
  prompt,
  readsKeys,
}: Pick<IScreen, 'session' | 'prompt' | 'readsKeys'>): Want {
  const isServer = session.readiness !== null || session.urls.length > 0; // Its keys are only shortcuts.
  return !mayWantKeys(session) ? null : prompt ? 'input' : readsKeys && !isServer ? 'keys' : null;
}

/** Asks until it is stopped, and tells each answer. */
export class WantPoll {
  private _round = 0;
  private _timer = 0;
  private _eagerAt = 0;

  constructor(
    private readonly _ask: (isEager: boolean) => Promise<Want>,
    private readonly _tell: (want: Want) => void,
  ) {}

  /** Begin again, since there was output or input. A progress bar gets no more eager looks than late ones. */
  start(isEager = false): void {
    this.stop();
    const isDue = isEager && Date.now() > this._eagerAt + PAUSES_MS[0]!;
    this._askAfter(isDue ? [EAGER_MS, ...PAUSES_MS] : PAUSES_MS, this._round);
  }

  stop(): void {
    this._round++;
    window.clearTimeout(this._timer);
  }

  private _askAfter(pauses: number[], round: number): void {
    const ask = async () => {
      const isEager = pauses[0] === EAGER_MS;
      this._eagerAt = isEager ? Date.now() : this._eagerAt;
      const want = await this._ask(isEager).catch(() => undefined);
      if (round === this._round) {
        this._askAfter(pauses.length > 1 ? pauses.slice(1) : pauses, round);
        if (want !== undefined) {
          this._tell(want);
        }
      }
    };
    this._timer = window.setTimeout(() => void ask(), pauses[0]);
  }
}
