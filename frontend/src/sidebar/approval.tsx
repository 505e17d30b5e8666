/** An action comes from a file that anyone may have written, so its command is shown before it first runs. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import * as React from 'react';

import { IAction } from '../host/wire';
import { IWorkbench } from '../workbench';

/** Whether the user agrees to what this action and its needs would run now. */
export async function isApproved(workbench: IWorkbench, root: string, actionId: string): Promise<boolean> {
  // In the browser, not in the workspace: a workspace file can come from somebody else.
  const key = `jupyter-sessions:approved:${JSON.stringify([workbench.api.settings.baseUrl, root, actionId])}`;
  let approved = recall(key);
  // It is read again after each dialog, since the file may have changed while that was open.
  for (;;) {
    const steps = await stepsOf(workbench, root, actionId);
    const current = JSON.stringify(steps.map(({ id, command, cwd, on }) => [id, command, cwd, on]));
    if (current === approved) {
      return true;
    }
    if (!(await ask(workbench, actionId, steps, approved !== null))) {
      return false;
    }
    remember(key, (approved = current));
  }
}

/** Needs first. */
async function stepsOf({ api }: IWorkbench, root: string, actionId: string): Promise<IAction[]> {
  const seen = new Set<string>();
  const steps: IAction[] = [];
  const visit = async (name: string) => {
    const action = await api.action(root, name);
    if (!seen.has(action.id)) {
      seen.add(action.id);
      for (const need of action.needs) {
        await visit(need);
      }
      steps.push(action);
    }
  };
  await visit(actionId);
  return steps;
}

async function ask({ trans }: IWorkbench, actionId: string, steps: IAction[], hasChanged: boolean) {
  const { button } = await showDialog({
    title: trans.__('Run %1?', actionId),
    body: (
      <div className="jp-Sessions-approval">
        <p>
          {hasChanged
            ? trans.__('It has changed since you last ran it from here. It now runs:')
            : trans.__('You have not run it from here before. It runs:')}
        </p>
        {steps
          .filter(step => step.command)
          .map(step => (
            <figure key={step.id}>
              <figcaption>
                <strong>{step.id}</strong>{' '}
                {step.on ? trans.__('on %1', step.on) : trans.__('in %1', step.cwd)}
              </figcaption>
              <pre>{visible(step.command)}</pre>
            </figure>
          ))}
      </div>
    ),
    buttons: [Dialog.cancelButton(), Dialog.okButton({ label: trans.__('Run') })],
  });
  return button.accept;
}

/** Control and direction characters could make a command read as another. */
function visible(command: string): string {
  return command.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, found => `\\u{${found.codePointAt(0)!.toString(16)}}`);
}

function recall(key: string): string | null {
  try {
    return localStorage.getItem(key);
  } catch {
    return null; // Storage is turned off, so the user is asked each time.
  }
}

function remember(key: string, value: string): void {
  try {
    localStorage.setItem(key, value);
  } catch (error) {
    console.warn('jupyter-sessions cannot remember that this action was approved.', error);
  }
}
