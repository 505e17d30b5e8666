/** An action comes from a file that anyone may have written, so its command is shown before it first runs. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';

import { Api } from '../host/api';
import { IAction, IDetails } from '../host/wire';
import { freshAnswer } from '../key-repeat';
import { Steps } from './steps';

interface IAsker {
  api: Api;
  trans: TranslationBundle;
}

/** Run again reads an action's definition anew. The user is asked unless that plainly runs what it ran. */
export async function isApprovedAgain(
  asker: IAsker,
  { actionId, project, cwd, command, on }: IDetails,
): Promise<boolean> {
  if (actionId === null) {
    return true;
  }
  const now = await asker.api.action(project ?? cwd, actionId);
  const hasMore = now.needs.length > 0 || [now.envDigest, now.envFile, now.script, now.on, on].some(Boolean);
  return (
    (now.command === command && now.cwd === cwd && !hasMore) || isApproved(asker, project ?? cwd, actionId)
  );
}

/** Whether the user agrees to what this action and its needs would run now. */
export async function isApproved(asker: IAsker, root: string, actionId: string): Promise<boolean> {
  // In the browser, not in the workspace: a workspace file can come from somebody else.
  const key = `jupyter-sessions:approved:${JSON.stringify([asker.api.settings.baseUrl, root, actionId])}`;
  let approved = recall(key);
  // It is read again after each dialog, since the file may have changed while that was open.
  for (;;) {
    const steps = await stepsOf(asker, root, actionId);
    const current = JSON.stringify(steps.map(fingerprint));
    if (current === approved) {
      return true;
    }
    if (!(await ask(asker, actionId, steps, approved !== null))) {
      return false;
    }
    remember(key, (approved = current));
  }
}

/** Needs first. */
async function stepsOf({ api }: IAsker, root: string, actionId: string): Promise<IAction[]> {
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

/** Approvals are stored, so an action with no target and no variables must keep its four entries. */
function fingerprint({ id, command, cwd, on, target, envDigest, envFile, script }: IAction): unknown[] {
  const rest = [target, envDigest, envFile];
  return [id, command, cwd, on, ...(rest.some(Boolean) ? rest : []), ...(script ? [script] : [])];
}

async function ask({ trans }: IAsker, actionId: string, steps: IAction[], hasChanged: boolean) {
  const { button } = await freshAnswer(
    showDialog({
      title: trans.__('Run %1?', actionId),
      body: (
        <div className="jp-Sessions-approval">
          <p>
            {hasChanged
              ? trans.__('It has changed since you last ran it from here. It now runs:')
              : trans.__('You have not run it from here before. It runs:')}
          </p>
          <Steps steps={steps} trans={trans} />
        </div>
      ),
      buttons: [Dialog.cancelButton(), Dialog.okButton({ label: trans.__('Run') })],
      defaultButton: 0,
    }),
  );
  return button.accept;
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
