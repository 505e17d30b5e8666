/** The entry of the bundle that anywidget loads. */

import type { AnyModel, RenderProps } from '@anywidget/types';
import { DisposableDelegate } from '@lumino/disposable';

import { ignoreRepeatedClicks } from '../key-repeat';
import { STARTED } from '../terminal/claim';
import { KernelLink, onKernelGone, serverOf } from './routes';
import { WidgetTerminal } from './terminal';

const BUTTON = /\bjp-Sessions-(stop|again|close)-(\w+)/;

/**
 * For the dashboard around `node`. A click may wait for a running cell, so it names the run that it was for.
 * A Stop need not wait, since it can go straight to the server.
 */
function watchButtons(model: AnyModel, node: HTMLElement): () => void {
  node.className = 'jp-Sessions-widgetBusy';
  const kernel = new KernelLink(model, node);
  const act = async (verb: string, runId: string) => {
    const api = verb === 'stop' && (await serverOf(runId));
    const isDone = api && (await api.change(runId, 'stop').catch(() => null));
    return isDone || kernel.send(verb, { s: runId });
  };
  let wasClicked = false; // Every page that shows the dashboard hears of the run.
  const onMessage = ({ t, ...detail }: { t: string }) => {
    if (t === 'started' && wasClicked) {
      wasClicked = false;
      window.dispatchEvent(new CustomEvent(STARTED, { detail }));
    }
  };
  model.on('msg:custom', onMessage);
  const listener = (event: MouseEvent) => {
    const button = (event.target as Element).closest('button');
    if (button && node.closest('.jp-Sessions-box')?.contains(button)) {
      wasClicked = true;
      const [, verb, runId] = BUTTON.exec(button.className) ?? [];
      if (verb && runId) {
        event.stopPropagation();
        void act(verb, runId);
      } else {
        kernel.ping();
      }
    }
  };
  document.addEventListener('click', listener, true);
  return () => {
    document.removeEventListener('click', listener, true);
    model.off('msg:custom', onMessage);
    kernel.dispose();
  };
}

export default {
  render({ model, el }: RenderProps): () => void {
    ignoreRepeatedClicks();
    const node = el.appendChild(document.createElement('div'));
    const terminal = model.get('kind') === 'buttons' ? null : new WidgetTerminal(model, node);
    const view = new DisposableDelegate(terminal ? () => terminal.dispose() : watchButtons(model, node));
    const stopListening = onKernelGone(model, () => {
      node.closest('.jp-Sessions-box')?.classList.add('jp-mod-kernelGone');
      view.dispose();
    });
    return () => {
      stopListening();
      view.dispose();
    };
  },
};
