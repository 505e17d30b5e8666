/** Makes the places that a terminal's text names into links. */

import type { IBufferCellPosition, ILinkProvider, Terminal } from '@xterm/xterm';

import { IPlace, mentionsIn, visitsIn, whereIs } from './places';

const MAX_WRAPPED_ROWS = 8; // On either side of the row under the pointer.

/** What opens that place, or null if there is no such file. */
export type Opener = (place: IPlace) => Promise<(() => void) | null>;

export function fileLinks(xterm: Terminal, openerOf: Opener): ILinkProvider {
  return {
    provideLinks(row, provide) {
      const { text, cells } = lineAround(xterm, row - 1);
      const mentions = mentionsIn(text);
      const folders = whereIs(text, row - 1, visitsIn(mentions.length > 0 ? allLines(xterm) : []));
      const links = mentions.map(async mention => {
        const activate = await openerOf({ ...mention, folders });
        const range = { start: cells[mention.start]!, end: cells[mention.end - 1]! };
        return activate ? [{ range, text: text.slice(mention.start, mention.end), activate }] : [];
      });
      void Promise.all(links).then(found => provide(found.flat()));
    },
  };
}

/** One for each row. A wrapped line stands whole at its first. */
function allLines(xterm: Terminal): string[] {
  const buffer = xterm.buffer.active;
  const lines = Array<string>(buffer.length).fill('');
  for (let [y, first] = [0, 0]; y < buffer.length; y++) {
    const line = buffer.getLine(y)!;
    first = line.isWrapped ? first : y;
    lines[first] += line.translateToString(true);
  }
  return lines;
}

/** The line that has this row, and the cell of each of its UTF-16 units. */
function lineAround(xterm: Terminal, row: number): { text: string; cells: IBufferCellPosition[] } {
  const buffer = xterm.buffer.active;
  let [y, text] = [row, ''];
  while (y > row - MAX_WRAPPED_ROWS && buffer.getLine(y)?.isWrapped) {
    y--;
  }
  const cells: IBufferCellPosition[] = [];
  do {
    for (let x = 0; x < xterm.cols; x++) {
      const cell = buffer.getLine(y)?.getCell(x);
      const characters = cell?.getWidth() ? cell.getChars() || ' ' : '';
      text += characters;
      cells.push(...Array.from({ length: characters.length }, () => ({ x: x + 1, y: y + 1 })));
    }
  } while (++y < row + MAX_WRAPPED_ROWS && buffer.getLine(y)?.isWrapped);
  return { text, cells };
}
