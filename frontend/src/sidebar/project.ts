import { Signal } from '@lumino/signaling';

import { messageOf } from '../host/api';
import { IPlan, IProject, ISession } from '../host/wire';
import { reporting } from '../operations';
import { isLight } from '../terminal/theme';
import { IWorkbench } from '../workbench';
import { isApproved } from './approval';

/** The project around the folder that the user is in, and the running of its actions. */
export class Project {
  readonly changed = new Signal<this, void>(this);
  /** From the server's root. */
  folder = '.';
  found: IProject | null = null;
  error: string | null = null;

  /** By root and action. An entry is null until the host has answered with the plan. */
  private readonly _starting = new Map<string, IPlan | null>();
  private _reads = 0;

  constructor(private readonly _workbench: IWorkbench) {}

  async read(): Promise<void> {
    const read = ++this._reads;
    const [found, error] = await this._workbench.api.project(this.folder).then(
      project => [project, null] as const,
      (reason: unknown) => [null, messageOf(reason)] as const,
    );
    if (read === this._reads) {
      this.found = found;
      this.error = error;
      this.changed.emit();
    }
  }

  runningSession(actionId: string): ISession | undefined {
    return this._workbench.sessions.running.find(
      session => session.purpose.actionId === actionId && session.project === this.found?.root,
    );
  }

  /** The plan that waits for this action's needs. */
  planOf(actionId: string): IPlan | null {
    return this._starting.get(`${this.found?.root}\0${actionId}`) ?? null;
  }

  async run(actionId: string): Promise<void> {
    const { api, trans } = this._workbench;
    const root = this.found?.root ?? this.folder;
    const key = `${root}\0${actionId}`;
    if (this._starting.has(key)) {
      return;
    }
    this._starting.set(key, null);
    await reporting(trans.__('Could not run %1.', actionId), async () => {
      if (await isApproved(this._workbench, root, actionId)) {
        let plan = await api.runAction(root, actionId, appearance());
        for (; plan.state === 'waiting'; plan = await api.followPlan(plan)) {
          this._starting.set(key, plan);
          this.changed.emit();
        }
        if (plan.failure) {
          throw new Error(plan.failure.message);
        }
      }
    });
    this._starting.delete(key);
    await this.read();
  }

  async cancel(plan: IPlan): Promise<void> {
    const { api, trans } = this._workbench;
    await reporting(trans.__('Could not cancel it.'), () => api.cancelPlan(plan));
  }

  async startShell(): Promise<void> {
    const { api, operations, sessions, trans } = this._workbench;
    const taken = new Set(sessions.all.map(session => session.name));
    let name = 'shell';
    for (let number = 2; taken.has(name); number++) {
      name = `shell-${number}`;
    }
    const failure = trans.__('Could not start a shell.');
    const shell = await reporting(failure, () => api.startShell(this.folder, name, appearance()));
    if (shell) {
      await operations.open(shell);
    }
  }
}

function appearance(): object {
  return { themeMode: isLight() ? 'light' : 'dark' };
}
