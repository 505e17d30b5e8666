/** Who gets a key that is pressed in a cell's terminal. */
export type KeyOwner =
  | 'program'
  | 'page' // The browser or JupyterLab, as if the terminal were any text field.
  | 'cell' // The focus moves to the cell, and the key goes with it.
  | 'leave' // The focus moves to the cell.
  | 'find';

export interface IKeyContext {
  /** Whether a program is there to read keys. */
  isTyping: boolean;
  /** Whether Ctrl-C reaches one. It does even if its standard input is closed. */
  canInterrupt: boolean;
  isFullScreen: boolean;
  hasSelection: boolean;
  isMac: boolean;
}

export function ownerOf(event: KeyboardEvent, context: IKeyContext): KeyOwner {
  const { ctrlKey, shiftKey, altKey, metaKey } = event;
  const key = keyOf(event);
  const accel = (context.isMac ? metaKey : ctrlKey) && !shiftKey && !altKey;

  if (key === 'enter' && (shiftKey || ctrlKey || metaKey)) {
    return 'cell'; // A program could not tell these from Enter.
  }
  // Ctrl-M is the notebook's other key for command mode. Escape has to reach vim.
  if ((key === 'm' && ctrlKey && !shiftKey && !altKey) || (key === 'escape' && !context.isTyping)) {
    return 'leave';
  }
  if (accel && key === 'f' && (context.isMac || !context.isFullScreen || !context.isTyping)) {
    return 'find';
  }
  if (shiftKey && (key === 'pageup' || key === 'pagedown')) {
    return 'program'; // xterm.js scrolls.
  }
  const isPageShortcut =
    metaKey ||
    (ctrlKey && shiftKey && !altKey && !'_^@'.includes(key)) ||
    (accel && key === 'v') ||
    (accel && key === 'c' && (context.hasSelection || event.repeat)) || // A long press to copy must not interrupt.
    (accel && key === 's' && !context.isFullScreen); // Outside an editor, it would only freeze the output.
  const isInterrupt = key === 'c' && ctrlKey && !altKey && context.canInterrupt;
  return !isPageShortcut && (context.isTyping || isInterrupt) ? 'program' : 'page';
}

/** On a layout with no Latin letters, the letter is that of the key's code, as it is for xterm.js. */
function keyOf({ key, keyCode }: KeyboardEvent): string {
  const isForeignLetter = /^\P{ASCII}$/u.test(key) && keyCode >= 65 && keyCode <= 90;
  return (isForeignLetter ? String.fromCharCode(keyCode) : key).toLowerCase();
}
