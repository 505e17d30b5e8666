/** Whether the user is typing somewhere, so that a run must not take the keyboard. */

/** What the user last clicked or typed in, innermost first. The page keeps it, since each widget loads this anew. */
const page = window as { jupyterSessionsTouch?: { path: EventTarget[] } };
const touch = (page.jupyterSessionsTouch ??= watchTouches());

function watchTouches(): { path: EventTarget[] } {
  const last = { path: [] as EventTarget[] };
  const note = (event: KeyboardEvent | PointerEvent) => {
    const { shiftKey, ctrlKey, metaKey, altKey } = event;
    const runsCell = 'key' in event && event.key === 'Enter' && (shiftKey || ctrlKey || metaKey || altKey);
    last.path = runsCell ? [] : event.composedPath();
  };
  window.addEventListener('keydown', note, true);
  window.addEventListener('pointerdown', note, true);
  return last;
}

/** A field counts only if the user went there. The new cell that Shift+Enter leaves them in does not. */
export function isTyping(): boolean {
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) {
    focused = focused.shadowRoot.activeElement;
  }
  const terminal = focused?.closest('.jp-Sessions-terminal');
  if (terminal) {
    return terminal.classList.contains('jp-mod-typing');
  }
  if (focused?.matches('iframe, .jp-Stdin-input, .jp-Dialog *')) {
    return true; // A frame's keys never reach us, and the other two have asked first.
  }
  const field = focused?.matches(':read-write') && (focused.closest('.xterm, .cm-editor') ?? focused);
  const [target] = touch.path;
  // Enter on a cell moves into its editor.
  return !!field && (touch.path.includes(field) || (target instanceof Node && target.contains(field)));
}

const PAUSE_MS = 5000;

/** The rest of an answer whose terminal has gone would run as shortcuts. Any other key, or a click, ends it. */
export function dropRestOfLine(): void {
  const over = new AbortController();
  const options = { capture: true, signal: over.signal };
  const cell = document.activeElement; // Another terminal may take the keyboard from it.
  let last = performance.now();
  const drop = (event: KeyboardEvent) => {
    const isText = /^(.|Backspace|Shift|CapsLock|Dead)$/u.test(event.key) && !event.ctrlKey && !event.metaKey;
    const isEnd = event.key === 'Enter' && !event.shiftKey;
    const isOfLine = (isText || isEnd) && event.target === cell && event.timeStamp < last + PAUSE_MS;
    last = event.timeStamp;
    if (isOfLine) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
    if (isEnd || !isOfLine) {
      over.abort();
    }
  };
  window.addEventListener('keydown', drop, options);
  window.addEventListener('pointerdown', () => over.abort(), options);
}
