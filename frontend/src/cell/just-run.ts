/** What the user of this page has run. Neither a saved notebook nor another browser's cell counts. */

import { ISessionContext } from '@jupyterlab/apputils';
import { KernelMessage } from '@jupyterlab/services';
import { Widget } from '@lumino/widgets';

import { IViewData, readView } from './format';

export function onNewView(context: ISessionContext, act: (view: IViewData) => void): void {
  context.iopubMessage.connect((_, message) => {
    const { session } = message.parent_header as Partial<KernelMessage.IHeader>;
    const isNew = KernelMessage.isDisplayDataMsg(message) || KernelMessage.isExecuteResultMsg(message);
    const view = isNew && session === context.session?.kernel?.clientId && readView(message.content.data);
    if (view) {
      act(view);
    }
  });
}

/** An output area keeps the request that it sent. */
export function wasRunHere(output: Widget | null): boolean {
  return output !== null && (Boolean((output as { future?: unknown }).future) || wasRunHere(output.parent));
}
