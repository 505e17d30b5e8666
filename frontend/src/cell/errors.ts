import { TranslationBundle } from '@jupyterlab/translation';
import { Widget } from '@lumino/widgets';

/** A code cell's model as it is saved. Taking an output from its output area would not reach this. */
interface ISharedCell {
  source: string;
  outputs: { ename?: string; evalue?: string }[];
  updateOutputs(start: number, end: number, outputs: object[]): void;
}

/**
 * The error with which a run failed its cell says nothing of the run that has taken its place. If the cell may
 * have had more to do, a note stays.
 */
export function removeFailure(output: Widget, name: string, trans: TranslationBundle): void {
  let cell = output.parent;
  while (cell && !cell.hasClass('jp-CodeCell')) {
    cell = cell.parent;
  }
  const shared = (cell as { model?: { sharedModel: ISharedCell } } | null)?.model?.sharedModel;
  const outputs = shared?.outputs ?? [];
  const { ename, evalue } = outputs[outputs.length - 1] ?? {};
  if (
    /^(SessionFailed|SessionTimeout|KeyboardInterrupt)$/.test(ename ?? '') &&
    evalue?.startsWith(`"${name}"`)
  ) {
    const text = trans.__(
      'This cell stopped at an earlier run of "%1". Any code after that has not run.',
      name,
    );
    const note = { output_type: 'stream', name: 'stderr', text: `${text}\n` };
    shared!.updateOutputs(outputs.length - 1, outputs.length, endsWithItsRun(shared!.source) ? [] : [note]);
  }
}

function endsWithItsRun(source: string): boolean {
  const fromFirstMagic = source.slice(source.lastIndexOf('\n', source.search(/%session\b/)) + 1);
  return /^%%session\b|^%session\b.*\s*$/.test(fromFirstMagic);
}
