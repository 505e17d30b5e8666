/** One press does one thing. Its repeat would land on whatever has taken the place of the control. */

type Key = Pick<KeyboardEvent, 'key' | 'repeat' | 'preventDefault' | 'stopPropagation'>;

const BUTTON = '[class*="jp-Sessions-"] button:not([data-repeats])';

const page = window as { jupyterSessionsGuardsClicks?: boolean }; // Each widget loads this module anew.

const isOnButton = ({ target }: Event) => target instanceof Element && target.closest(BUTTON) !== null;

/** Drops a held Enter on one of our buttons, and the rest of a double click that began or lands on one. */
export function ignoreRepeatedClicks(): void {
  if (page.jupyterSessionsGuardsClicks) {
    return;
  }
  page.jupyterSessionsGuardsClicks = true;
  let beganOnButton = false;
  const listener = (event: MouseEvent) => {
    if (event.detail > 1 && (beganOnButton || isOnButton(event))) {
      event.preventDefault();
      event.stopImmediatePropagation();
    } else if (event.type === 'mousedown') {
      beganOnButton = isOnButton(event);
    }
  };
  for (const type of ['mousedown', 'click', 'dblclick'] as const) {
    window.addEventListener(type, listener, true);
  }
  window.addEventListener('keydown', event => isOnButton(event) && ignoreHeldEnter(event), true);
}

export function ignoreHeldEnter(event: Key): void {
  if (event.key === 'Enter' && event.repeat) {
    event.preventDefault();
    event.stopPropagation();
  }
}

/** A dialog's answer, which the Enter that opened it cannot give. */
export async function freshAnswer<T>(dialog: Promise<T>): Promise<T> {
  const listener = (event: Key) => ignoreHeldEnter(event); // Its own, since dialogs queue.
  window.addEventListener('keydown', listener, true);
  try {
    return await dialog;
  } finally {
    window.removeEventListener('keydown', listener, true);
  }
}
