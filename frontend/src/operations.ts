import { Dialog, Notification, showDialog } from '@jupyterlab/apputils';
import { TranslationBundle } from '@jupyterlab/translation';
import { CommandRegistry } from '@lumino/commands';
import { Signal } from '@lumino/signaling';

import { isApprovedAgain } from './approval/approval';
import { Api, messageOf, Refusal } from './host/api';
import { isLive } from './host/sessions';
import { ISession } from './host/wire';
import { freshAnswer } from './key-repeat';

const OPEN_TERMINAL = 'terminal:open';
export const NOTICE_MS = 8000;

type Run = Pick<ISession, 'runId' | 'name'>;

/** What a user can do to a session, from a cell, the sidebar or the palette. A failure is shown, not thrown. */
export class Operations {
  /** `pending` changed. */
  readonly changed = new Signal<this, void>(this);
  /** The user has started this run with Run again. */
  readonly started = new Signal<this, Run>(this);
  /** What is under way for each run id. A stop can take its whole grace period. */
  readonly pending = new Map<string, 'stop' | 'again' | 'close'>();

  /** Shows a sweep's table in a tab. */
  openSweep: (sweep: string, name: string) => void = () => undefined;

  constructor(
    private readonly _api: Api,
    private readonly _commands: CommandRegistry,
    private readonly _trans: TranslationBundle,
  ) {}

  get canOpen(): boolean {
    return this._commands.hasCommand(OPEN_TERMINAL);
  }

  async stop({ runId, name }: Run): Promise<void> {
    const failure = this._trans.__('Could not stop %1.', name);
    await this._once(runId, 'stop', failure, () => this._api.change(runId, 'stop'));
  }

  /** For a sweep, that is its jobs that did not succeed. */
  async runAgain(session: ISession): Promise<ISession | undefined> {
    const next = await this._runAgain(session);
    if (next) {
      this.started.emit(next);
    }
    return next;
  }

  private async _runAgain(session: ISession): Promise<ISession | undefined> {
    const { runId, name, mode, sweep, jobOf, awaitsChange } = session;
    const [api, trans] = [this._api, this._trans];
    const isRetry = Boolean(sweep ?? jobOf);
    const failure = trans.__('Could not run %1 again.', name);
    const question = trans.__('It is still running, and would be stopped first. Its log is kept.');
    if (
      isLive(session) &&
      (session.members || !(awaitsChange || (session.watched && session.endedAt))) &&
      !isRetry &&
      !(await this._confirm(trans.__('Run %1 again?', name), question, trans.__('Stop and Run Again')))
    ) {
      return undefined;
    }
    if (mode !== 'command') {
      return this._once(runId, 'again', failure, () => api.change(runId, 'restart'));
    }
    if (!(await reporting(failure, () => this._mayRunAgain(runId)))) {
      return undefined;
    }
    const ask = (anyEnv: boolean) =>
      isRetry ? api.retry(runId, anyEnv) : api.change(runId, 'rerun', { anyEnv });
    return this._once(runId, 'again', failure, async () => {
      try {
        const next = await ask(false);
        return jobOf ? undefined : next;
      } catch (error) {
        if (!(error instanceof Refusal && error.code === 'ENV_UNKNOWN')) {
          throw error;
        }
        const goesOn = await this._confirm(
          trans.__('Run %1 in another environment?', name),
          trans.__('%1 From here, it would get the environment of the server instead.', error.message),
          trans.__('Run Anyway'),
        );
        return goesOn ? ask(true) : undefined;
      }
    });
  }

  async close(session: ISession): Promise<void> {
    const { runId, sessionId, name, hasStarted, members } = session;
    const trans = this._trans;
    const question =
      session.phase === 'pending'
        ? trans.__('It is still waiting. Closing it calls it off, with any needs that were started for it.')
        : trans.__('It is still running. Closing it stops it, and takes it off the list.');
    if (isLive(session)) {
      if (!(await this._confirm(trans.__('Close %1?', name), question, trans.__('Stop and Close')))) {
        return;
      }
    }
    // A rerun that has not started stands for the run before it too.
    const key = hasStarted ? runId : sessionId;
    await this._once(runId, 'close', trans.__('Could not close %1.', name), async () => {
      await (members && isLive(session) ? this._api.change(runId, 'stop') : null);
      await this._api.close(key);
    });
  }

  async open({ runId, name }: Run): Promise<void> {
    await reporting(this._trans.__('Could not open %1.', name), async () => {
      // JupyterLab would start a plain shell under a name that it cannot find.
      const session = await this._api.find(runId);
      if (session?.sweep) {
        return this.openSweep(session.sweep.id, name);
      }
      if (session?.members?.length) {
        for (const member of session.members) {
          await (member.runId && this.open({ runId: member.runId, name: member.name }));
        }
        return;
      }
      if (session?.awaitsChange && session.previousRunId) {
        return this.open({ runId: session.previousRunId, name });
      }
      if (!session?.listed) {
        throw new Error(this._trans.__('It has been closed, or a new run has taken its place.'));
      }
      if (!session.hasStarted) {
        throw new Error(this._trans.__('It has not started.'));
      }
      await this._commands.execute(OPEN_TERMINAL, { name: session.terminalName });
    });
  }

  download({ runId }: Run): void {
    Object.assign(document.createElement('a'), { href: this._api.logUrl(runId), download: '' }).click();
  }

  async downloadPrevious({ runId, name }: Run): Promise<void> {
    await reporting(this._trans.__('Could not download the previous log of %1.', name), async () => {
      const previous = (await this._api.find(runId))?.previousRunId;
      if (!previous) {
        throw new Error(this._trans.__('No earlier run of it is kept.'));
      }
      this.download({ runId: previous, name });
    });
  }

  private async _mayRunAgain(runId: string): Promise<boolean> {
    const [api, trans] = [this._api, this._trans];
    const details = await api.find(runId);
    if (details === null) {
      throw new Error(trans.__('Its record has been erased. Run the cell or command that started it.'));
    }
    return isApprovedAgain({ api, trans }, details);
  }

  private async _confirm(title: string, body: string, label: string): Promise<boolean> {
    const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label })];
    return (await freshAnswer(showDialog({ title, body, buttons }))).button.accept;
  }

  private async _once<T>(
    runId: string,
    what: 'stop' | 'again' | 'close',
    failure: string,
    request: () => Promise<T>,
  ): Promise<T | undefined> {
    if (this.pending.has(runId)) {
      return undefined;
    }
    this.pending.set(runId, what);
    this.changed.emit();
    const result = await reporting(failure, request);
    this.pending.delete(runId);
    this.changed.emit();
    return result;
  }
}

export async function reporting<T>(failure: string, work: () => Promise<T>): Promise<T | undefined> {
  try {
    return await work();
  } catch (error) {
    showError(failure, messageOf(error));
    return undefined;
  }
}

const MAX_TOAST_CHARS = 140; // JupyterLab cuts a notification there, and the end of ours has the fix.

export function showError(failure: string, cause: string): void {
  const message = `${failure} ${cause}`;
  if (message.length > MAX_TOAST_CHARS) {
    void showDialog({ title: failure, body: cause, buttons: [Dialog.okButton()] });
  } else {
    Notification.error(message, { autoClose: NOTICE_MS });
  }
}
