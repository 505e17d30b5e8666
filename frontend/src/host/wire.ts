/** What the host sends. `npm run types` makes the replies' types from docs/openapi.json. */

import type { components } from '../../generated/openapi';

type Replies = components['schemas'];

export type ISession = Replies['Session'];
export type IDetails = Replies['Details'];
export type IAction = Replies['Action'];
export type IProject = Replies['Project'];
export type IPlan = Replies['Plan'];
export type IDisplay = Replies['Display'];
export type ISnapshot = Replies['Snapshot'];
export type IScreen = Replies['Screen'];
export type IHost = Replies['Host'];
export type IQueue = Replies['Queue'];
export type ITable = Replies['Table'];
export type IChart = Replies['Chart'];
export type IRefusal = Replies['Error'];

export type Frame =
  | { t: 'hello'; s?: undefined; protocol?: number }
  | { t: 'pong'; s?: undefined }
  | { t: 'sessions'; s?: undefined; sessions: ISession[] }
  | { t: 'session'; s?: undefined; session: ISession }
  | { t: 'snapshot'; s: string; q: number; history: string; modes?: string; truncated: boolean }
  | { t: 'output'; s: string; q: number; d: string; r?: string }
  | { t: 'resumed' | 'exit' | 'restarted'; s: string; q: number }
  | { t: 'ack'; s: string; seq: number }
  | { t: 'error'; s?: string; seq?: number; code: string; message: string; fatal: boolean };

export interface ISize {
  cols: number;
  rows: number;
}
