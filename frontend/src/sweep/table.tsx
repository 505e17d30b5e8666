/** A sweep's progress, buttons and rows. Every text in it is the host's. */

import { caretDownIcon, caretUpIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

import { FocusKeeper, Mark } from '../components';
import { ITable } from '../host/wire';
import { ignoreHeldEnter } from '../key-repeat';
import { reporting } from '../operations';
import { canRetry, stateOf, TONES } from '../wording';
import { IWorkbench } from '../workbench';
import { FollowedSweep, MAX_ROWS } from './followed';

const SEGMENTS = {
  success: ['succeeded'],
  failure: ['failed', 'timed out', 'lost'],
  neutral: ['stopped'],
  active: ['running'],
};

interface IProps {
  workbench: IWorkbench;
  sweep: FollowedSweep;
  table: ITable;
}

export function SweepTable(props: IProps): React.ReactElement {
  const { workbench, sweep, table } = props;
  const { trans } = workbench;
  const state = stateOf(table.session, workbench);
  return (
    <FocusKeeper className="jp-Sessions-sweep" data-tone={state.tone}>
      <div className="jp-Sessions-sweepBar">
        <Mark tone={state.tone} />
        <span className="jp-Sessions-name">{table.session.name}</span>
        <span className="jp-Sessions-facts">
          <span className="jp-Sessions-state" role="status" data-tone={state.tone}>
            {state.text}
          </span>
          <span>{table.progress}</span>
        </span>
        <Buttons {...props} />
      </div>
      <Progress {...props} />
      <div className="jp-Sessions-jobs" tabIndex={0} role="group" aria-label={trans.__('Jobs')}>
        <table>
          <Headings {...props} />
          <tbody>
            {table.rows.map(row => (
              <Row key={row.cells[0]} {...props} row={row} />
            ))}
          </tbody>
        </table>
      </div>
      {table.omitted > 0 && (
        <div>
          {trans.__('… and %1 more.', table.omitted.toLocaleString())}{' '}
          {sweep.limit < MAX_ROWS && (
            <button type="button" className="jp-Sessions-link" onClick={() => sweep.showMore()}>
              {trans.__('Show more')}
            </button>
          )}
        </div>
      )}
      {[...table.notes, ...(sweep.problem ? [sweep.problem] : [])].map((note, index) => (
        <div key={index}>{note}</div>
      ))}
    </FocusKeeper>
  );
}

function Buttons({ workbench, sweep, table: { session } }: IProps): React.ReactElement {
  const { api, operations, trans } = workbench;
  const [isLive, paused] = [
    session.status === 'running',
    session.sweep?.paused || !!session.sweep?.held.length,
  ];
  const pause = () =>
    reporting(trans.__('Could not change %1.', session.name), () => api.pauseSweep(sweep.id, !paused));
  // All three are always there, so that none takes another's place.
  const button = (label: string, isDue: boolean, act: () => unknown) => (
    <button
      type="button"
      className="jp-Sessions-open"
      aria-disabled={!isDue || operations.pending.has(session.runId) || undefined}
      onClick={() => void (isDue && act())}
      onKeyDown={ignoreHeldEnter}
    >
      {label}
    </button>
  );
  return (
    <span className="jp-Sessions-buttons">
      {button(trans.__('Retry failed'), canRetry(session), () => operations.runAgain(session))}
      {button(paused && isLive ? trans.__('Resume') : trans.__('Pause'), isLive, pause)}
      {button(trans.__('Stop'), isLive, () => operations.stop(session))}
    </span>
  );
}

function Progress({ table: { session } }: IProps): React.ReactElement {
  const { counts, total } = session.sweep!;
  const count = (states: string[]) => states.reduce((sum, state) => sum + (counts[state] ?? 0), 0);
  const ended = total - count(['running', 'pending', 'not started']);
  return (
    <div
      className="jp-Sessions-progress"
      role="progressbar"
      aria-label={session.name}
      aria-valuemax={total}
      aria-valuenow={ended}
    >
      {Object.entries(SEGMENTS).map(([tone, states]) => (
        <span
          key={tone}
          className="jp-Sessions-state"
          data-tone={tone}
          style={{ width: `${(100 * count(states)) / total}%` }}
        />
      ))}
    </div>
  );
}

function Headings({ sweep, table }: IProps): React.ReactElement {
  const { sort } = sweep;
  const Caret = sort?.descending ? caretDownIcon.react : caretUpIcon.react;
  return (
    <thead>
      <tr>
        {table.headings.map(heading => (
          <th
            key={heading}
            aria-sort={sort?.heading === heading ? (sort.descending ? 'descending' : 'ascending') : undefined}
          >
            <button type="button" data-repeats onClick={() => sweep.sortBy(heading)}>
              {heading}
              {sort?.heading === heading && <Caret tag="span" aria-hidden />}
            </button>
          </th>
        ))}
      </tr>
    </thead>
  );
}

function Row({ workbench, table, row }: IProps & { row: ITable['rows'][number] }): React.ReactElement {
  const { operations, trans } = workbench;
  const [name = '', ...cells] = row.cells;
  const [stateAt, tone] = [table.headings.indexOf('State') - 1, TONES[row.tone]];
  return (
    <>
      <tr data-failed={row.lastLines.length > 0 || undefined}>
        <td>
          {row.hasStarted && operations.canOpen ? (
            <button
              type="button"
              className="jp-Sessions-link"
              title={trans.__('Open the terminal of %1', name)}
              onClick={() => void operations.open({ runId: row.runId, name })}
            >
              {name}
            </button>
          ) : (
            name
          )}
        </td>
        {cells.slice(0, -1).map((text, index) => (
          <td key={index}>
            {index === stateAt ? (
              <span className="jp-Sessions-state" data-tone={tone}>
                <Mark tone={tone} /> {text}
              </span>
            ) : (
              text
            )}
          </td>
        ))}
        <LastLines lines={row.lastLines.length > 0 ? [] : cells.slice(-1)} />
      </tr>
      {row.lastLines.length > 0 && (
        <tr>
          <LastLines lines={row.lastLines} span={row.cells.length} />
        </tr>
      )}
    </>
  );
}

function LastLines({ lines, span }: { lines: string[]; span?: number }): React.ReactElement {
  return (
    <td className="jp-Sessions-lastLines" colSpan={span}>
      {lines.map((line, index) => (
        <div key={index} title={line}>
          {line}
        </div>
      ))}
    </td>
  );
}
