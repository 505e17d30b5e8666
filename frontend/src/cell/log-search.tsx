/** Find, for the lines that a terminal no longer has: a search of the whole log. */

import { Dialog, showDialog } from '@jupyterlab/apputils';
import * as React from 'react';

import { messageOf } from '../host/api';
import { ISession } from '../host/wire';
import { IWorkbench } from '../workbench';

const MAX_MATCHES = 200;
const CONTEXT_CHARS = 200; // Of a long line, on each side of the match.

export async function searchLog(workbench: IWorkbench, session: ISession, text: string): Promise<void> {
  const { trans } = workbench;
  await showDialog({
    title: trans.__('"%1" in the log of %2', text, session.name),
    body: <Matches workbench={workbench} runId={session.runId} text={text} />,
    buttons: [Dialog.okButton({ label: trans.__('Close') })],
  });
}

function Matches({ workbench, runId, text }: { workbench: IWorkbench; runId: string; text: string }) {
  const { api, trans } = workbench;
  const [found, setFound] = React.useState<string[]>([]);
  const [status, setStatus] = React.useState(trans.__('Searching…'));
  React.useEffect(() => {
    const closing = new AbortController();
    const search = async () => {
      const lines = await matchingLines(await api.textLog(runId, closing.signal), text);
      setFound(lines);
      return lines.length === MAX_MATCHES
        ? trans.__('The first %1 lines that match. Download the log for the rest.', MAX_MATCHES)
        : trans._n('%1 line matches.', '%1 lines match.', lines.length);
    };
    void search().catch(messageOf).then(setStatus);
    return () => closing.abort();
  }, []);
  return (
    <div className="jp-Sessions-logMatches">
      <p role="status">{status}</p>
      {found.length > 0 && <pre tabIndex={0}>{found.join('\n')}</pre>}
    </div>
  );
}

/** Each with its number. Case is ignored, as it is in the terminal's Find. */
async function matchingLines(log: ReadableStream<string>, text: string): Promise<string[]> {
  const [reader, wanted, found] = [log.getReader(), text.toLowerCase(), [] as string[]];
  let [number, open, matched] = [1, '', 0];
  for (let piece = await reader.read(); !piece.done; piece = await reader.read()) {
    const lines = (open + piece.value).split('\n');
    for (const [index, line] of lines.entries()) {
      const at = line.toLowerCase().indexOf(wanted);
      const isWhole = index < lines.length - 1;
      const isLong = line.length > at + wanted.length + CONTEXT_CHARS;
      if (at >= 0 && matched !== number && (isWhole || isLong)) {
        matched = number;
        found.push(
          `${number}: ${line.slice(Math.max(0, at - CONTEXT_CHARS), at + wanted.length + CONTEXT_CHARS)}`,
        );
      }
      if (found.length === MAX_MATCHES) {
        await reader.cancel();
        return found;
      }
      number += isWhole ? 1 : 0;
    }
    open = lines.at(-1)!.slice(-(wanted.length + 2 * CONTEXT_CHARS));
  }
  return found;
}
