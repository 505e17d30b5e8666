/** Makes the places that a saved output names into links, as they are in a terminal. */

import { Opener } from '../terminal/links';
import { IMention, mentionsIn, visitsIn, whereIs } from '../terminal/places';

/** Their offsets count from the start of the text. */
export function mentionsInText(text: string): IMention[] {
  const lines = text.split('\n');
  const visits = visitsIn(lines);
  let next = 0;
  return lines.flatMap((line, row) => {
    const offset = next;
    next += line.length + 1;
    return mentionsIn(line).map(({ start, end, ...place }) => ({
      ...place,
      folders: whereIs(line, row, visits),
      start: offset + start,
      end: offset + end,
    }));
  });
}

export async function addLinks(output: HTMLElement, mentions: IMention[], openerOf: Opener): Promise<void> {
  const openers = await Promise.all(mentions.map(openerOf));
  mentions.forEach(({ start, end }, index) => {
    const open = openers[index];
    if (open) {
      const link = Object.assign(document.createElement('a'), { href: '#', className: 'jp-Sessions-place' });
      link.addEventListener('click', event => {
        event.preventDefault();
        open();
      });
      link.addEventListener('keydown', event => event.key === 'Enter' && event.stopPropagation());
      const range = rangeOf(output, start, end);
      link.append(range.extractContents()); // Colours may divide it.
      range.insertNode(link);
    }
  });
}

function rangeOf(parent: HTMLElement, start: number, end: number): Range {
  const [range, texts] = [document.createRange(), document.createTreeWalker(parent, NodeFilter.SHOW_TEXT)];
  for (let offset = 0; offset < end && texts.nextNode();) {
    const text = texts.currentNode as Text;
    if (offset <= start && start < offset + text.length) {
      range.setStart(text, start - offset);
    }
    range.setEnd(text, Math.min(end - offset, text.length));
    offset += text.length;
  }
  return range;
}
