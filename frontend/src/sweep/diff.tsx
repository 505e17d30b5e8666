/** How two of a sweep's jobs differ, in a dialog. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import * as React from 'react';

import { freshAnswer } from '../key-repeat';
import { reporting } from '../operations';
import { IWorkbench } from '../workbench';

const MAX_LINES = 5000;

export interface IJob {
  name: string;
  runId: string;
}

export async function showDiff({ api, trans }: IWorkbench, first: IJob, second: IJob): Promise<void> {
  const failure = trans.__('Could not compare %1 with %2.', first.name, second.name);
  const text = await reporting(failure, () => api.diff(first.runId, second.runId));
  if (text === undefined) {
    return;
  }
  const lines = (text || trans.__('They do not differ.')).trimEnd().split('\n');
  const title = trans.__('From %1 to %2', first.name, second.name);
  const body = (
    <pre className="jp-Sessions-diff" tabIndex={0} role="group" aria-label={title}>
      {lines.slice(0, MAX_LINES).map((line, index) => (
        <div key={index} data-sign={line[0]}>
          {`${line}\n`}
        </div>
      ))}
      {lines.length > MAX_LINES && trans.__('… `diff %1 %2` shows the rest.', first.name, second.name)}
    </pre>
  );
  await freshAnswer(showDialog({ title, body, buttons: [Dialog.okButton({ label: trans.__('Close') })] }));
}
