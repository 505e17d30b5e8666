import { Signal } from '@lumino/signaling';

import { mayPass, messageOf } from '../host/api';
import { IAction, IPlan, IProject, ISession } from '../host/wire';
import { reporting } from '../operations';
import { isLight } from '../terminal/theme';
import { IWorkbench } from '../workbench';
import { isApproved } from '../approval/approval';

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
  /** What the user has typed to narrow the lists. */
  filter = '';

  /** The actions that were asked for here and have yet to start, each with its root. */
  private readonly _starting = new Set<string>();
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

  /** The one that is running, or else the last. An action of a folder may have been started from there. */
  sessionOf({ id }: IAction): ISession | undefined {
    const path = `${this.found?.root}/${id}`;
    const runs = this._workbench.sessions.all.filter(
      run => `${run.project}/${run.purpose.actionId}` === path,
    );
    return runs.findLast(run => run.status === 'running') ?? runs.at(-1);
  }

  matches(name: string): boolean {
    return name.toLowerCase().includes(this.filter.trim().toLowerCase());
  }

  isStarting(actionId: string): boolean {
    return this._starting.has(this._keyOf(actionId));
  }

  async run(actionId: string): Promise<void> {
    const { api, keyboard, operations, trans } = this._workbench;
    const [root, key] = [this._root, this._keyOf(actionId)];
    if (this._starting.has(key)) {
      return;
    }
    this._starting.add(key);
    this.changed.emit();
    await reporting(trans.__('Could not run %1.', actionId), async () => {
      if (await isApproved(this._workbench, root, actionId)) {
        const plan = await this._follow(await api.runAction(root, actionId, appearance()));
        const need = plan.steps.find(step => step.runId && step.runId === plan.failure?.runId);
        if (need && operations.canOpen) {
          const name = need.actionId;
          void keyboard.show({ runId: need.runId!, name }, trans.__('The output of %1 says why.', name));
        }
        if (plan.failure) {
          throw new Error(plan.failure.message);
        }
        if (plan.runId && operations.canOpen) {
          const run = { runId: plan.runId, name: actionId };
          void keyboard.show(run, trans.__('%1 has started.', actionId)).then(() => keyboard.expect(run));
        }
      }
    });
    this._starting.delete(key);
    await this.read();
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

  private get _root(): string {
    return this.found?.root ?? this.folder;
  }

  private _keyOf(actionId: string): string {
    return `${this._root}\0${actionId}`;
  }

  /** Until it waits no more. The host carries it on whether or not a request gets through. */
  private async _follow(plan: IPlan): Promise<IPlan> {
    while (plan.state === 'waiting') {
      this._workbench.keyboard.expectNeeds(plan);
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

function pause(): Promise<void> {
  return new Promise(resolve => window.setTimeout(resolve, RETRY_MS));
}

function appearance(): object {
  return { themeMode: isLight() ? 'light' : 'dark' };
}
