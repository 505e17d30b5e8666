import { Widget } from '@lumino/widgets';

/** A code cell's model as it is saved. Taking an output from its output area would not reach this. */
interface ISharedCell {
  outputs: { ename?: string; evalue?: string }[];
  updateOutputs(start: number, end: number, outputs: object[]): void;
}

/** The error with which a run failed its cell says nothing of the run that has taken its place. */
export function removeFailure(output: Widget, name: string): void {
  let cell = output.parent;
  while (cell && !cell.hasClass('jp-CodeCell')) {
    cell = cell.parent;
  }
  const shared = (cell as { model?: { sharedModel: ISharedCell } } | null)?.model?.sharedModel;
  const outputs = shared?.outputs ?? [];
  const { ename, evalue } = outputs[outputs.length - 1] ?? {};
  if (
    /^(SessionFailed|SessionTimeout|KeyboardInterrupt)$/.test(ename ?? '') &&
    evalue?.includes(`"${name}"`)
  ) {
    shared?.updateOutputs(outputs.length - 1, outputs.length, []);
  }
}
