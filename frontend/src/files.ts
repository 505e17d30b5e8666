/** Opening a file at the line that a run's output names. */

import { Contents } from '@jupyterlab/services';
import { CommandRegistry } from '@lumino/commands';

import { Api } from './host/api';
import { IPlace, underRoot } from './terminal/places';

export class Files {
  constructor(
    private readonly _api: Api,
    private readonly _contents: Contents.IManager,
    private readonly _commands: CommandRegistry,
  ) {}

  /** Null if this server has no such file. A relative path starts at `cwd`. */
  async openerOf(place: IPlace, cwd: string): Promise<(() => void) | null> {
    try {
      const path = underRoot(place.path, cwd, await this._api.root());
      const isFile = path && (await this._contents.get(path, { content: false })).type !== 'directory';
      return isFile ? () => void this._open(path, place) : null;
    } catch {
      return null;
    }
  }

  private async _open(path: string, { line, column }: IPlace): Promise<void> {
    const opened = (await this._commands.execute('docmanager:open', { path, factory: 'Editor' })) as
      IEditorTab | undefined;
    await opened?.revealed;
    const editor = opened?.content.editor; // Notebook 7 opens a page of its own, which we cannot reach.
    if (editor) {
      const row = Math.max(0, Math.min(line, editor.lineCount) - 1);
      editor.setCursorPosition({
        line: row,
        column: Math.max(0, Math.min(column - 1, editor.getLine(row)?.length ?? 0)),
      });
      editor.focus();
    }
  }
}

interface IEditorTab {
  revealed: Promise<void>;
  content: {
    editor?: {
      lineCount: number;
      getLine(line: number): string | undefined;
      setCursorPosition(position: { line: number; column: number }): void;
      focus(): void;
    };
  };
}
