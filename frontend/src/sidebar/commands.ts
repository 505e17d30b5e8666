import { JupyterFrontEnd } from '@jupyterlab/application';
import { ICommandPalette, InputDialog, Notification } from '@jupyterlab/apputils';

import { ISession } from '../host/wire';
import { NOTICE_MS } from '../operations';
import { freshAnswer } from '../key-repeat';
import { IWorkbench } from '../workbench';
import { Sidebar } from './panel';
import { Project } from './project';

export const SHOW = 'jupyter-sessions:show';

export function addCommands(
  app: JupyterFrontEnd,
  palette: ICommandPalette | null,
  workbench: IWorkbench,
  project: Project,
  sidebar: Sidebar,
): void {
  const { operations, sessions, trans } = workbench;

  function add(command: string, label: string, execute: () => unknown, isEnabled = () => true): void {
    app.commands.addCommand(command, { label, execute, isEnabled });
    palette?.addItem({ command, category: trans.__('Sessions') });
  }

  function addForSession(
    id: string,
    label: string,
    act: (session: ISession) => unknown,
    among = () => sessions.all,
  ) {
    const execute = async () => {
      const choices = among().reverse();
      const isShared = ({ name }: ISession) => choices.filter(other => other.name === name).length > 1;
      const shortId = ({ runId }: ISession) => runId.replace(/^([0-9a-f]{8})[0-9a-f]*/, '$1');
      const names = choices.map(each =>
        isShared(each) ? `${each.name} (${each.cwd}, ${shortId(each)})` : each.name,
      );
      const session = choices[await choose(label, trans.__('Session'), names)];
      await (session && act(session));
    };
    add(`jupyter-sessions:${id}`, label, execute, () => among().length > 0);
  }

  add(SHOW, trans.__('Show Sessions'), () => app.shell.activateById(sidebar.id));
  add('jupyter-sessions:new-shell', trans.__('New Shell Session'), () => project.startShell());
  const runLabel = trans.__('Run Action…');
  add('jupyter-sessions:run-action', runLabel, async () => {
    await project.read();
    const ids = project.found?.actions.filter(action => !action.problem).map(action => action.id) ?? [];
    if (ids.length === 0) {
      Notification.info(project.error ?? trans.__('This project has no actions.'), { autoClose: NOTICE_MS });
      return;
    }
    const id = ids[await choose(runLabel, trans.__('Action'), ids)];
    if (id !== undefined) {
      app.shell.activateById(sidebar.id);
      await project.run(id);
    }
  });
  addForSession('open', trans.__('Open Session…'), session => operations.open(session));
  addForSession(
    'stop',
    trans.__('Stop Session…'),
    session => operations.stop(session),
    () => sessions.running,
  );
  addForSession('run-again', trans.__('Run Session Again…'), session => operations.runAgain(session));
  addForSession('close', trans.__('Close Session…'), session => operations.close(session));
  addForSession('download-previous-log', trans.__('Download Previous Run’s Log…'), session =>
    operations.downloadPrevious(session),
  );
  addForSession('download-log', trans.__('Download Session Log…'), session => operations.download(session));
}

/** The index of the item that the user chose, or -1. */
async function choose(title: string, label: string, items: string[]): Promise<number> {
  const { value } = await freshAnswer(InputDialog.getItem({ title: title.replace(/…$/, ''), label, items }));
  return value === null ? -1 : items.indexOf(value);
}
