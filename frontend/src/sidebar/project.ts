import { Signal } from '@lumino/signaling';

import { mayPass, messageOf } from '../host/api';
import { IPlan, IProject, ISession } from '../host/wire';
import { reporting } from '../operations';
import { isLight } from '../terminal/theme';
import { IWorkbench } from '../workbench';
import { isApproved } from './approval';

const RETRY_MS = 1000;
// A browser opens six connections to a server, and each long poll holds one. Past this, plans are polled.
const MAX_LONG_POLLS = 2;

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
      if (found) {
        void this._adoptPlans(found.root);
      }
    }
  }

  runningSession(actionId: string): ISession | undefined {
    return this._workbench.sessions.running.find(
      session => session.purpose.actionId === actionId && session.project === this.found?.root,
    );
  }

  /** The plan that waits for this action's needs. */
  planOf(actionId: string): IPlan | null {
    return this._starting.get(keyOf(this.found?.root, actionId)) ?? null;
  }

  async run(actionId: string): Promise<void> {
    const { api, trans } = this._workbench;
    const root = this.found?.root ?? this.folder;
    const key = keyOf(root, actionId);
    if (this._starting.has(key)) {
      return;
    }
    this._starting.set(key, null);
    await reporting(trans.__('Could not run %1.', actionId), async () => {
      if (await isApproved(this._workbench, root, actionId)) {
        const plan = await this._follow(key, await api.runAction(root, actionId, appearance()));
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

  /** Those from before a reload, or from a cell. Their failures are for whoever started them. */
  private async _adoptPlans(root: string): Promise<void> {
    for (const plan of await this._workbench.api.waitingPlans(root).catch(() => [])) {
      const key = keyOf(root, plan.steps.at(-1)!.actionId);
      if (!this._starting.has(key)) {
        const forget = () => {
          this._starting.delete(key);
          this.changed.emit();
        };
        this._follow(key, plan).then(forget, forget);
      }
    }
  }

  /** Until it waits no more. The host carries it on whether or not a request gets through. */
  private async _follow(key: string, plan: IPlan): Promise<IPlan> {
    while (plan.state === 'waiting') {
      this._starting.set(key, plan);
      this.changed.emit();
      const waits = this._starting.size <= MAX_LONG_POLLS;
      try {
        if (!waits) {
          await pause();
        }
        plan = await this._workbench.api.followPlan(plan, waits);
      } catch (error) {
        if (!mayPass(error)) {
          throw error;
        }
        await pause();
      }
    }
    return plan;
  }
}

function keyOf(root: string | undefined, actionId: string): string {
  return `${root}\0${actionId}`;
}

function pause(): Promise<void> {
  return new Promise(resolve => window.setTimeout(resolve, RETRY_MS));
}

function appearance(): object {
  return { themeMode: isLight() ? 'light' : 'dark' };
}
