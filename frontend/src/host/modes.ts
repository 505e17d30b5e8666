/** Cutting off the start of output without losing its modes. jupyter_sessions/output/modes.py has the same rules. */

// The modes of a group replace each other. A soft reset leaves the first three groups.
const GROUPS = [[47, 1047, 1049], [9, 1000, 1002, 1003], [1006, 1016], [1], [7], [25], [1004], [2004]];
const KEPT_BY_SOFT_RESET = 3;
const ON_AT_FIRST = [7, 25];
// eslint-disable-next-line no-control-regex
const CHANGE = /\x1b(?:\[\?([\d;]{1,64})([hl])|\[!p|c)/g;

/** `text` from `start` on, after the sequences that set the modes which are in force there. */
export function cutAt(text: string, start: number): string {
  const modes = GROUPS.map(() => '');
  for (const [change, numbers, setting] of text.slice(0, start).matchAll(CHANGE)) {
    if (numbers === undefined) {
      modes.fill('', change === '\x1bc' ? 0 : KEPT_BY_SOFT_RESET);
    }
    for (const mode of numbers?.split(';').map(Number) ?? []) {
      const group = GROUPS.findIndex(members => members.includes(mode));
      if (group >= 0) {
        modes[group] = (setting === 'h') === ON_AT_FIRST.includes(mode) ? '' : `\x1b[?${mode}${setting}`;
      }
    }
  }
  return modes.join('') + text.slice(start);
}

/** A place soon after `start` that is in the middle of no character and no escape sequence, or else `start`. */
export function borderAfter(text: string, start: number): number {
  // eslint-disable-next-line no-control-regex
  return start + Math.max(0, text.slice(start, start + 4096).search(/(?<=\n)|[\r\x1b]/));
}
