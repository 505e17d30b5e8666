import { ILayoutRestorer, JupyterFrontEnd, JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette, ISessionContext, IThemeManager } from '@jupyterlab/apputils';
import { IConsoleTracker } from '@jupyterlab/console';
import { PathExt } from '@jupyterlab/coreutils';
import { IDefaultFileBrowser } from '@jupyterlab/filebrowser';
import { INotebookTracker } from '@jupyterlab/notebook';
import { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import { ISettingRegistry } from '@jupyterlab/settingregistry';
import { IStatusBar } from '@jupyterlab/statusbar';
import { ITranslator, nullTranslator } from '@jupyterlab/translation';
import { Signal } from '@lumino/signaling';

import { MIME_TYPE } from './cell/format';
import { onNewView } from './cell/just-run';
import { SessionOutput } from './cell/renderer';
import { WIDGET_TYPE, WidgetOutput } from './cell/widget-output';
import { Files } from './files';
import { Api } from './host/api';
import { Channels } from './host/channel';
import { Sessions } from './host/sessions';
import { Socket } from './host/socket';
import { ignoreRepeatedClicks } from './key-repeat';
import { Keyboard } from './keyboard';
import { Operations } from './operations';
import { keepSessionsOnQuit } from './quitting';
import { addCommands, SHOW } from './sidebar/commands';
import { Sidebar } from './sidebar/panel';
import { Project } from './sidebar/project';
import { addCount, announceHolds, announceLongRuns } from './sidebar/status';
import { openSweep, SWEEP_TYPE, SweepOutput } from './sweep/output';
import { focusTerminalPage } from './terminal-page';
import { ISettings, IWorkbench } from './workbench';

const core: JupyterFrontEndPlugin<IWorkbench> = {
  id: 'jupyter-sessions:plugin',
  description: 'Connects to the host of sessions.',
  provides: IWorkbench,
  optional: [ISettingRegistry, IThemeManager, ITranslator],
  activate(
    app,
    registry: ISettingRegistry | null,
    themes: IThemeManager | null,
    translator: ITranslator | null,
  ) {
    const trans = (translator ?? nullTranslator).load('jupyter_sessions');
    const api = new Api(app.serviceManager.serverSettings);
    const socket = new Socket(api);
    const settings: ISettings = {
      scrollback: 20_000,
      screenReaderMode: false,
      notify: true,
      longRunSeconds: 30,
    };
    const lookChanged = new Signal<unknown, void>(settings);
    themes?.themeChanged.connect(() => lookChanged.emit());
    registry?.load(core.id).then(
      loaded => {
        const apply = () => {
          Object.assign(settings, loaded.composite);
          lookChanged.emit();
        };
        loaded.changed.connect(apply);
        apply();
      },
      (error: unknown) => console.warn('jupyter-sessions uses its default settings.', error),
    );
    const operations = new Operations(api, app.commands, trans);
    const [sessions, channels] = [new Sessions(socket), new Channels(socket)];
    const services = { api, operations, sessions, trans };
    const [files, keyboard] = [new Files(api, app), new Keyboard(app.shell, services)];
    const workbench = { ...services, socket, channels, files, keyboard, settings, lookChanged };
    operations.openSweep = (sweep, name) => openSweep(app.shell, workbench, sweep, name);
    ignoreRepeatedClicks();
    return workbench;
  },
};

const cells: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-sessions:cells',
  description: 'Shows a session in a cell as a live terminal.',
  autoStart: true,
  requires: [IWorkbench, IRenderMimeRegistry],
  optional: [INotebookTracker, IConsoleTracker],
  activate(
    _: JupyterFrontEnd,
    workbench: IWorkbench,
    rendermime: IRenderMimeRegistry,
    notebooks: INotebookTracker | null,
    consoles: IConsoleTracker | null,
  ) {
    rendermime.addFactory({
      safe: true, // An untrusted output gets its sanitised HTML, and nothing else.
      mimeTypes: [MIME_TYPE],
      defaultRank: 0,
      createRenderer: options => new SessionOutput(workbench, options),
    });
    rendermime.addFactory({
      safe: true,
      mimeTypes: [SWEEP_TYPE],
      defaultRank: 0,
      createRenderer: options => new SweepOutput(workbench, options),
    });
    if (notebooks) {
      const ownerOf = (modelId: string) => {
        const hasIt = ({ sessionContext }: { sessionContext: ISessionContext }) =>
          sessionContext.session?.kernel?.hasComm(modelId) ?? false;
        return notebooks.find(hasIt)?.content.rendermime ?? consoles?.find(hasIt)?.console.rendermime;
      };
      rendermime.addFactory({
        safe: false,
        mimeTypes: [WIDGET_TYPE],
        defaultRank: -20, // Before ipywidgets, which has -10.
        createRenderer: () => new WidgetOutput(workbench, rendermime, ownerOf),
      });
    }
    const openPanels = (_: unknown, { sessionContext }: { sessionContext: ISessionContext }) =>
      onNewView(sessionContext, view => {
        if (view.open) {
          void workbench.keyboard.show(view, workbench.trans.__('%1 can be opened in a panel.', view.name));
        }
      });
    notebooks?.widgetAdded.connect(openPanels);
    consoles?.widgetAdded.connect(openPanels);
  },
};

const sidebar: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-sessions:sidebar',
  description: 'Adds the Sessions sidebar, its commands, its count and its notifications.',
  autoStart: true,
  requires: [IWorkbench],
  optional: [ICommandPalette, IDefaultFileBrowser, ILayoutRestorer, INotebookTracker, IStatusBar],
  activate(
    app: JupyterFrontEnd,
    workbench: IWorkbench,
    palette: ICommandPalette | null,
    browser: IDefaultFileBrowser | null,
    restorer: ILayoutRestorer | null,
    notebooks: INotebookTracker | null,
    statusBar: IStatusBar | null,
  ) {
    const project = new Project(workbench);
    const panel = new Sidebar(workbench, project);
    app.shell.add(panel, 'left', { rank: 250, type: 'Sessions' });
    restorer?.add(panel, panel.id);

    const { contents } = app.serviceManager;
    const moveTo = (folder: string) => {
      project.folder = folder || '.';
      panel.refresh();
    };
    browser?.model.pathChanged.connect(model => moveTo(contents.localPath(model.path)));
    const moveToNotebook = () => {
      if (notebooks?.currentWidget) {
        moveTo(PathExt.dirname(notebooks.currentWidget.context.localPath));
      }
    };
    notebooks?.currentChanged.connect(moveToNotebook);
    notebooks?.widgetAdded.connect((_, notebook) => {
      notebook.context.pathChanged.connect(moveToNotebook);
      notebook.node.addEventListener('focusin', () => {
        const folder = PathExt.dirname(notebook.context.localPath);
        return project.folder !== (folder || '.') && moveTo(folder);
      });
    });
    contents.fileChanged.connect((_, { newValue }) => newValue?.type !== 'notebook' && panel.refresh());
    window.addEventListener('focus', () => panel.refresh()); // Back from an editor, or from `git pull`.

    addCommands(app, palette, workbench, project, panel);
    announceLongRuns(workbench);
    announceHolds(workbench);
    if (statusBar) {
      addCount(statusBar, workbench, () => void app.commands.execute(SHOW));
    }
  },
};

const quitting: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-sessions:quitting',
  description: 'Keeps File > Shut Down from closing the sessions.',
  autoStart: true,
  activate: keepSessionsOnQuit,
};

const terminalPage: JupyterFrontEndPlugin<void> = {
  id: 'jupyter-sessions:terminal-page',
  description: "Gives the keyboard to a terminal's page in Notebook 7.",
  autoStart: true,
  activate: focusTerminalPage,
};

export default [core, cells, sidebar, quitting, terminalPage];
