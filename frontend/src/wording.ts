/** A session's state, in words. */

import { TranslationBundle } from '@jupyterlab/translation';

import { ISession } from './host/wire';
import { IWorkbench } from './workbench';

export type Tone = 'active' | 'waiting' | 'success' | 'failure' | 'neutral';

export interface IState {
  text: string;
  tone: Tone;
}

// Those that have the same number on Linux and macOS.
const SIGNALS: Record<number, string> = {
  1: 'SIGHUP',
  2: 'SIGINT',
  3: 'SIGQUIT',
  4: 'SIGILL',
  6: 'SIGABRT',
  8: 'SIGFPE',
  9: 'SIGKILL',
  11: 'SIGSEGV',
  13: 'SIGPIPE',
  15: 'SIGTERM',
};

export function stateOf(session: ISession, { operations, trans }: IWorkbench): IState {
  if (session.status === 'exited') {
    return endOf(session, trans);
  }
  if (operations.pending.has(session.runId)) {
    return { text: trans.__('Stopping…'), tone: 'waiting' };
  }
  if (session.remote && session.remote.state !== 'running' && session.remote.state !== 'connected') {
    const { state, detail } = session.remote;
    const text = state.charAt(0).toUpperCase() + state.slice(1);
    return { text: detail ? `${text}: ${detail}` : text, tone: 'waiting' };
  }
  switch (session.readiness) {
    case 'waiting':
      return { text: trans.__('Starting'), tone: 'waiting' };
    case 'late':
      return { text: trans.__('Not ready in time'), tone: 'waiting' };
    case 'ready':
      return { text: trans.__('Ready'), tone: 'active' };
    default:
      return { text: trans.__('Running'), tone: 'active' };
  }
}

function endOf({ endReason, exitCode, signal }: ISession, trans: TranslationBundle): IState {
  if (endReason === 'stopped') {
    return { text: trans.__('Stopped'), tone: 'neutral' };
  }
  if (endReason === 'timeout') {
    return { text: trans.__('Timed out'), tone: 'failure' };
  }
  if (signal !== null) {
    return {
      text: trans.__('Killed by %1', SIGNALS[signal] ?? trans.__('signal %1', signal)),
      tone: 'failure',
    };
  }
  if (endReason === 'lost' || exitCode === null) {
    return { text: trans.__('Exit status unknown'), tone: 'failure' };
  }
  return exitCode === 0
    ? { text: trans.__('Succeeded'), tone: 'success' }
    : { text: trans.__('Exit code %1', exitCode), tone: 'failure' };
}

export function runTime(session: ISession): number {
  return (session.endedAt ?? Date.now()) - session.startedAt;
}

/** Its two largest units: "42s", "3m 05s", "2h 10m", "3d 4h". */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000)); // The browser's clock may be behind the host's.
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  const two = (value: number) => String(value).padStart(2, '0');
  if (hours >= 24) {
    return `${Math.floor(hours / 24)}d ${hours % 24}h`;
  }
  if (hours > 0) {
    return `${hours}h ${two(minutes % 60)}m`;
  }
  return minutes > 0 ? `${minutes}m ${two(seconds % 60)}s` : `${seconds}s`;
}

export function ago(time: number, trans: TranslationBundle): string {
  const ms = Date.now() - time;
  return ms < 60_000 ? trans.__('just now') : trans.__('%1 ago', duration(ms).split(' ')[0]);
}

/** Why the page is not in touch with the host, or null if it is or is about to be. */
export function connectionProblem({ socket, trans }: IWorkbench): string | null {
  if (socket.refusal?.status === 404) {
    return trans.__(
      'This server does not run jupyter-sessions. Restart it, or run "jupyter sessions doctor".',
    );
  }
  return (
    socket.refusal?.message ?? (socket.state === 'lost' ? trans.__('Connection lost. Reconnecting…') : null)
  );
}
