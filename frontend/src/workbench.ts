import { TranslationBundle } from '@jupyterlab/translation';
import { Token } from '@lumino/coreutils';
import { ISignal } from '@lumino/signaling';

import { Files } from './files';
import { Api } from './host/api';
import { Channels } from './host/channel';
import { Sessions } from './host/sessions';
import { Socket } from './host/socket';
import { Keyboard } from './keyboard';
import { Operations } from './operations';

/** As in schema/plugin.json. */
export interface ISettings {
  scrollback: number;
  screenReaderMode: boolean;
  notify: boolean;
  longRunSeconds: number;
}

/** What the cells and the sidebar of one page share. */
export interface IWorkbench {
  readonly api: Api;
  readonly socket: Socket;
  readonly sessions: Sessions;
  readonly channels: Channels;
  readonly operations: Operations;
  readonly files: Files;
  readonly keyboard: Keyboard;
  readonly settings: Readonly<ISettings>;
  /** The theme or the settings changed. */
  readonly lookChanged: ISignal<unknown, void>;
  readonly trans: TranslationBundle;
}

export const IWorkbench = new Token<IWorkbench>(
  'jupyter-sessions:IWorkbench',
  'The connection to the host of sessions.',
);
