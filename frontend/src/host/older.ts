/** A server goes on running through an upgrade, and one of the first release says less about a session. */

import { ISession } from './wire';

const HISTORY_BYTES = 4 * 1024 * 1024; // Room for 10,000 coloured lines.

/** Undefined for such a server, which refuses more than its default. */
export function historyBytesFor(session: ISession): number | undefined {
  return (session as Partial<ISession>).drawnCols === undefined ? undefined : HISTORY_BYTES;
}

export function complete<T extends ISession>(session: T): T {
  if ((session as Partial<ISession>).phase) {
    return session;
  }
  const phase = session.endReason ? 'ended' : 'running';
  return { ...session, phase, hasStarted: true, startsAt: null, expectedExit: 0, label: labelOf(session) };
}

function labelOf({ endReason, exitCode }: ISession): ISession['label'] {
  const rest = { detail: exitCode === null ? '' : `exit code ${exitCode}`, remarks: [] };
  if (endReason === 'exited') {
    return exitCode === 0
      ? { word: 'succeeded', tone: 'good', ...rest }
      : { word: 'failed', tone: 'bad', ...rest };
  }
  return { word: endReason ?? 'running', tone: endReason ? 'quiet' : 'live', ...rest };
}
