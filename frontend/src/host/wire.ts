/** What the host sends, as far as this extension reads it. docs/http-api.md and docs/websocket.md have the rest. */

export interface ISession {
  sessionId: string;
  runId: string;
  name: string;
  cwd: string;
  shortCwd?: string;
  project: string | null;
  mode: 'interactive' | 'command';
  purpose: { type: string; actionId?: string };
  status: 'running' | 'exited';
  listed: boolean;
  createdAt: number;
  startedAt: number;
  endedAt: number | null;
  exitCode: number | null;
  signal: number | null;
  endReason: 'exited' | 'stopped' | 'timeout' | 'lost' | null;
  readiness: 'waiting' | 'ready' | 'late' | null;
  cols: number;
  rows: number;
  tty: boolean;
  stdin: boolean;
  urls: string[];
  links: string[];
  terminalName: string;
  on: string | null;
  remote: { state: string; detail?: string | null } | null;
}

export interface IAction {
  id: string;
  command: string;
  description: string;
  source: string;
  cwd: string;
  needs: string[];
  on: string | null;
  problem: string | null;
}

export interface ITarget {
  ssh: string | null;
  sshArgs: string[];
  python: string | null;
  cwd: string | null;
  slurm: string[] | null;
}

/** An action that was asked for by name. A server that has not been restarted since an upgrade adds nothing. */
export interface IFullAction extends IAction {
  envNames?: string[];
  envDigest?: string | null;
  envFile?: string | null;
  target?: ITarget | null;
}

export interface IProject {
  root: string;
  actions: IAction[];
  problems: string[];
}

export interface IPlan {
  planId: string;
  state: 'waiting' | 'started' | 'failed' | 'cancelled';
  version: number;
  steps: { actionId: string; state: string }[];
  failure: { message: string } | null;
}

export type Frame =
  | { t: 'hello' | 'pong'; s?: undefined }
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

export interface IDisplay {
  data: Record<string, string>;
  finished: boolean;
}
