import { ISessionContext } from '@jupyterlab/apputils';
import { KernelMessage } from '@jupyterlab/services';

import { IViewData, readView } from './format';

/**
 * The outputs of the cells that the user of this page is running. It listens to the kernel and not to the
 * outputs, so neither a saved notebook nor another browser's cell counts.
 */
export class JustRun {
  /** By run id: the request that showed it, and when. */
  private readonly _shown = new Map<string, { request: string; at: number; hasEnded?: boolean }>();

  constructor(private readonly _onView: (view: IViewData) => void) {
    // `start` is over before its program asks. It counts until the user turns to something else.
    const forget = () => this._shown.forEach((shown, runId) => shown.hasEnded && this._shown.delete(runId));
    ['keydown', 'pointerdown'].forEach(type => window.addEventListener(type, forget, true));
  }

  watch(context: ISessionContext): void {
    context.iopubMessage.connect((_, message) => {
      const { session, msg_id: request = '' } = message.parent_header as Partial<KernelMessage.IHeader>;
      if (session !== context.session?.kernel?.clientId) {
        return;
      }
      if (KernelMessage.isStatusMsg(message) && message.content.execution_state === 'idle') {
        this._shown.forEach(shown => (shown.hasEnded ||= shown.request === request));
      }
      const isNew = KernelMessage.isDisplayDataMsg(message) || KernelMessage.isExecuteResultMsg(message);
      const view = isNew ? readView(message.content.data) : null;
      if (view) {
        this._shown.set(view.runId, { request, at: performance.now() });
        this._onView(view);
      }
    });
  }

  /** Whether an output of that run which was made at that time is one of them. */
  has(runId: string, madeAt: number): boolean {
    return Math.abs((this._shown.get(runId)?.at ?? Infinity) - madeAt) < 1000;
  }
}
