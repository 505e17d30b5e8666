import { ISessionContext } from '@jupyterlab/apputils';
import { KernelMessage } from '@jupyterlab/services';

import { IWorkbench } from '../workbench';
import { readView } from './format';

/**
 * Opens the panel that `%session open` asks for. It listens to the kernel and not to the output, so neither
 * a saved notebook nor another browser's cell can open one here.
 */
export class PanelOpener {
  private readonly _done = new Set<string>();

  constructor(private readonly _workbench: IWorkbench) {}

  watch(context: ISessionContext): void {
    context.iopubMessage.connect((_, message) => {
      const isOurs =
        (message.parent_header as Partial<KernelMessage.IHeader>).session ===
        context.session?.kernel?.clientId;
      const hasData =
        KernelMessage.isDisplayDataMsg(message) ||
        KernelMessage.isUpdateDisplayDataMsg(message) ||
        KernelMessage.isExecuteResultMsg(message);
      const view = isOurs && hasData ? readView(message.content.data) : null;
      if (view?.open && !this._done.has(view.open)) {
        this._done.add(view.open);
        void this._workbench.operations.open(view);
      }
    });
  }
}
