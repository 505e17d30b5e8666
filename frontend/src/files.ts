/** Opening a file at the line that a run's output names, or a job's folder. */

import { JupyterFrontEnd } from '@jupyterlab/application';
import { PageConfig, URLExt } from '@jupyterlab/coreutils';

import { Api } from './host/api';
import { IPlace, resolve, underRoot } from './terminal/places';

const HAND_OVER = 'jupyter-sessions:place'; // Notebook 7 opens a file in a page of its own.

export class Files {
  private readonly _lookUps = new Map<string, Promise<boolean>>();

  constructor(
    private readonly _api: Api,
    private readonly _app: JupyterFrontEnd,
  ) {
    if (PageConfig.getOption('notebookPage') === 'edit') {
      void this._takeOver();
    }
  }

  /** Null unless this server has exactly one such file. A relative path starts at `cwd`, if that is known. */
  async openerOf(place: IPlace, cwd: string | null): Promise<(() => void) | null> {
    const root = await this._api.root().catch(() => null);
    const isAbsolute = place.path.startsWith('/');
    if (root === null || (cwd === null && !isAbsolute)) {
      return null;
    }
    const folders = (isAbsolute ? null : place.folders) ?? ['.'];
    const paths = new Set(folders.map(folder => underRoot(resolve(place.path, folder), cwd ?? '/', root)));
    const found = await Promise.all(
      [...paths].map(async path => (path && (await this._isFile(path)) ? [path] : [])),
    );
    const [path, other] = found.flat();
    return path && !other ? () => void this._open(path, place) : null;
  }

  /** Shows a folder in the file browser. False if this server does not have it. */
  async showFolder(folder: string): Promise<boolean> {
    const path = underRoot(folder, '/', await this._api.root());
    const { contents, serverSettings } = this._app.serviceManager;
    if (path === null || !(await contents.get(path, { content: false }).catch(() => null))) {
      return false;
    }
    if (PageConfig.getOption('notebookPage')) {
      window.open(URLExt.join(serverSettings.baseUrl, 'tree', URLExt.encodeParts(path)));
    } else {
      await this._app.commands.execute('filebrowser:go-to-path', { path });
    }
    return true;
  }

  /** An output names a file many times over, and those share one request. */
  private _isFile(path: string): Promise<boolean> {
    const lookUp =
      this._lookUps.get(path) ??
      this._app.serviceManager.contents
        .get(path, { content: false })
        .then(
          ({ type }) => type !== 'directory',
          () => false,
        )
        .finally(() => this._lookUps.delete(path));
    this._lookUps.set(path, lookUp);
    return lookUp;
  }

  private async _open(path: string, { line, column }: IPlace): Promise<void> {
    if (PageConfig.getOption('notebookPage')) {
      localStorage.setItem(HAND_OVER, JSON.stringify({ path, line, column }));
    }
    const tab = (await this._app.commands.execute('docmanager:open', { path, factory: 'Editor' })) as
      IEditorTab | undefined;
    await goTo(tab, { path, line, column });
  }

  private async _takeOver(): Promise<void> {
    const place = JSON.parse(localStorage.getItem(HAND_OVER) ?? 'null') as IPlace | null;
    localStorage.removeItem(HAND_OVER);
    const { shell } = this._app;
    const onOpened = () => {
      const tab = shell.currentWidget as IEditorTab | null;
      void (place && tab?.context?.path === place.path && goTo(tab, place));
    };
    await this._app.restored;
    return shell.currentWidget ? onOpened() : void shell.currentChanged?.connect(onOpened);
  }
}

async function goTo(tab: IEditorTab | undefined, { line, column }: IPlace): Promise<void> {
  await tab?.revealed;
  const editor = tab?.content.editor;
  if (editor) {
    const row = Math.max(0, Math.min(line, editor.lineCount) - 1);
    editor.setCursorPosition({
      line: row,
      column: Math.max(0, Math.min(column - 1, editor.getLine(row)?.length ?? 0)),
    });
    editor.focus();
  }
}

interface IEditorTab {
  context?: { path: string };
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
