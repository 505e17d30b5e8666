/** One press does one thing. Its repeat would land on whatever has taken the place of the control. */

type Key = Pick<KeyboardEvent, 'key' | 'repeat' | 'preventDefault' | 'stopPropagation'>;

export function isRepeatedClick(event: Pick<MouseEvent, 'detail'>): boolean {
  return event.detail > 1;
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
