/** The entry of the bundle that anywidget loads. */

import type { AnyModel, RenderProps } from '@anywidget/types';

import { KernelLink, serverOf } from './routes';
import { WidgetTerminal } from './terminal';

const STOPS = /\bjp-Sessions-stops-(\w+)/;

/** For the dashboard around `node`: a Stop goes straight to the server, and another click says if it must wait. */
function watchButtons(model: AnyModel, node: HTMLElement): () => void {
  node.className = 'jp-Sessions-widgetBusy';
  const kernel = new KernelLink(model, node);
  const onClick = async ({ target }: MouseEvent) => {
    const button = (target as Element).closest('button');
    if (button && node.closest('.widget-vbox')?.contains(button)) {
      const runId = STOPS.exec(button.className)?.[1];
      const api = runId && (await serverOf(runId));
      await (api ? api.change(runId, 'stop').catch(() => kernel.ping()) : kernel.ping());
    }
  };
  const listener = (event: MouseEvent) => void onClick(event);
  document.addEventListener('click', listener, true);
  return () => {
    document.removeEventListener('click', listener, true);
    kernel.dispose();
  };
}

export default {
  render({ model, el }: RenderProps): () => void {
    if (model.get('kind') === 'stops') {
      return watchButtons(model, el.appendChild(document.createElement('div')));
    }
    const terminal = new WidgetTerminal(model, el.appendChild(document.createElement('div')));
    return () => terminal.dispose();
  },
};
