import { IOutputModel } from '@jupyterlab/rendermime';
import { Widget } from '@lumino/widgets';

interface IOutputs {
  length: number;
  get(index: number): IOutputModel;
  remove?(index: number): void; // Since JupyterLab 4.3.
  fromJSON(outputs: object[]): void;
  toJSON(): object[];
}

/** The error with which a run failed its cell says nothing of the run that has taken its place. */
export function removeFailure(output: Widget, name: string): void {
  let area = output.parent;
  while (area && !area.hasClass('jp-OutputArea')) {
    area = area.parent;
  }
  const outputs = (area as { model?: IOutputs } | null)?.model;
  const last = outputs?.length ? outputs.get(outputs.length - 1).toJSON() : null;
  const { ename, evalue } = (last ?? {}) as { ename?: string; evalue?: string };
  if (outputs && /^Session(Failed|Timeout)$/.test(ename ?? '') && evalue?.includes(`"${name}"`)) {
    return outputs.remove
      ? outputs.remove(outputs.length - 1)
      : outputs.fromJSON(outputs.toJSON().slice(0, -1));
  }
}
