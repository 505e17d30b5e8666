/** A session's state, in words. */

import { TranslationBundle } from '@jupyterlab/translation';

import { ISession } from './host/wire';
import { IWorkbench } from './workbench';

export type Tone = 'active' | 'waiting' | 'success' | 'failure' | 'neutral';

export interface IState {
  text: string;
  tone: Tone;
  detail?: string;
}

export const TONES: Record<ISession['label']['tone'], Tone> = {
  good: 'success',
  bad: 'failure',
  live: 'active',
  waiting: 'waiting',
  quiet: 'neutral',
};

/** The words are the host's, so that a run reads the same live, saved and on the command line. */
export function stateOf(session: ISession, { operations, trans }: IWorkbench): IState {
  const { word, tone, detail } = session.label;
  if (session.status === 'running' && operations.pending.has(session.runId) && !session.sweep) {
    return { text: trans.__('stopping'), tone: 'waiting' };
  }
  return {
    text: trans.__(word),
    tone: TONES[tone],
    detail: tone === 'good' && !session.sweep ? undefined : detail,
  };
}

export function runTime(session: ISession): number {
  const earlier = session.sweep?.earlierMs ?? 0;
  return session.hasStarted ? earlier + (session.endedAt ?? Date.now()) - session.startedAt : 0;
}

export function endOfRun(session: ISession, workbench: IWorkbench): string {
  const { text, detail } = stateOf(session, workbench);
  const { trans } = workbench;
  const sentence = trans.__('%1 %2 after %3', session.name, text, duration(runTime(session), trans));
  return detail ? `${sentence} (${detail})` : sentence;
}

/** "42 s", "3 min 5 s", "2 h 10 min", "3 days". With `isExact`, a short one has tenths. */
export function duration(ms: number, trans: TranslationBundle, isExact = false): string {
  const seconds = Math.max(0, ms / 1000); // The browser's clock may be behind the host's.
  const [whole, minutes, hours] = [Math.floor(seconds), Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (hours > 0) {
    return hours < 48
      ? trans.__('%1 h %2 min', hours, minutes % 60)
      : trans.__('%1 days', Math.floor(hours / 24));
  }
  return minutes > 0
    ? trans.__('%1 min %2 s', minutes, whole % 60)
    : trans.__('%1 s', isExact && seconds < 10 ? seconds.toFixed(1) : whole);
}

export function ago(time: number, trans: TranslationBundle): string {
  const minutes = Math.floor((Date.now() - time) / 60_000);
  if (minutes < 60) {
    return minutes < 1 ? trans.__('just now') : trans.__('%1 min ago', minutes);
  }
  const hours = Math.floor(minutes / 60);
  return hours < 48 ? trans.__('%1 h ago', hours) : trans.__('%1 days ago', Math.floor(hours / 24));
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

/** Whether a sweep has jobs that have ended and did not succeed. */
export function canRetry({ sweep }: Pick<ISession, 'sweep'>): boolean {
  return Object.keys(sweep?.counts ?? {}).some(state => !['succeeded', 'running', 'pending'].includes(state));
}
