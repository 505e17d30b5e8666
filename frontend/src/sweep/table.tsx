/** A sweep's progress, buttons and rows. Every text in it is the host's. */

import { caretDownIcon, caretUpIcon, folderIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

import { FocusKeeper, IconButton, Mark } from '../components';
import { ITable } from '../host/wire';
import { ignoreHeldEnter } from '../key-repeat';
import { reporting, showError } from '../operations';
import { canRetry, stateOf, TONES } from '../wording';
import { IWorkbench } from '../workbench';
import { Chart } from './chart';
import { IJob, showDiff } from './diff';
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

interface IRowProps extends IProps {
  row: ITable['rows'][number];
  isTicked: boolean;
  tick: () => void;
  /** Tells which job the pointer or the focus is on. */
  pointAt: (name: string | null) => void;
}

export function SweepTable(props: IProps): React.ReactElement {
  const { workbench, sweep, table } = props;
  const { trans } = workbench;
  const state = stateOf(table.session, workbench);
  const [pointedAt, pointAt] = React.useState<string | null>(null);
  const [ticked, setTicked] = React.useState<IJob[]>([]);
  // A job that has run again since it was ticked is no longer the one that its row shows.
  const pair = ticked.filter(job =>
    table.rows.every(row => row.cells[0] !== job.name || row.runId === job.runId),
  );
  const tickOf = ({ runId, cells: [name = ''] }: IRowProps['row']) => {
    const others = pair.filter(job => job.name !== name);
    const isTicked = others.length < pair.length;
    return { isTicked, tick: () => setTicked(isTicked ? others : [...others.slice(-1), { name, runId }]) };
  };
  const { curves } = sweep;
  const hasChart = curves.plot ?? curves.problem ?? (curves.asOf && table.metrics.length > 1);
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
        <Buttons {...props} pair={pair} />
      </div>
      <Progress {...props} />
      <div className="jp-Sessions-jobs" tabIndex={0} role="group" aria-label={trans.__('Jobs')}>
        <table>
          <Headings {...props} />
          <tbody>
            {table.rows.map(row => (
              <Row key={row.cells[0]} {...props} row={row} {...tickOf(row)} pointAt={pointAt} />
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
      {hasChart && (
        <Chart
          {...{ workbench, curves }}
          metrics={table.metrics}
          chosen={[...pair.map(job => job.name), ...(pointedAt ? [pointedAt] : [])]}
        />
      )}
    </FocusKeeper>
  );
}

function Buttons({
  workbench,
  sweep,
  table: { session },
  pair,
}: IProps & { pair: IJob[] }): React.ReactElement {
  const { api, operations, trans } = workbench;
  const [isLive, paused] = [
    session.status === 'running',
    session.sweep?.paused || !!session.sweep?.held.length,
  ];
  const pause = () =>
    reporting(trans.__('Could not change %1.', session.name), () => api.pauseSweep(sweep.id, !paused));
  // All are always there, so that none takes another's place.
  const button = (label: string, isDue: boolean, act: () => unknown, title?: string) => (
    <button
      type="button"
      className="jp-Sessions-open"
      title={title}
      aria-disabled={!isDue || operations.pending.has(session.runId) || undefined}
      onClick={() => void (isDue && act())}
      onKeyDown={ignoreHeldEnter}
    >
      {label}
    </button>
  );
  return (
    <span className="jp-Sessions-buttons">
      {button(
        trans.__('Compare'),
        pair.length === 2,
        () => showDiff(workbench, pair[0]!, pair[1]!),
        trans.__('Tick two jobs to see how they differ'),
      )}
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

function Row({ workbench, sweep, table, row, isTicked, tick, pointAt }: IRowProps): React.ReactElement {
  const { files, operations, trans } = workbench;
  const [name = '', ...cells] = row.cells;
  const [stateAt, tone] = [table.headings.indexOf('State') - 1, TONES[row.tone]];
  const { plot } = sweep.curves;
  const showFolder = async (folder: string) => {
    const failure = trans.__('Could not open the folder of %1.', name);
    if ((await reporting(failure, () => files.showFolder(folder))) === false) {
      showError(failure, trans.__('This server has no %1.', folder));
    }
  };
  const [enter, leave] = [() => pointAt(name), () => pointAt(null)];
  return (
    <>
      <tr
        data-failed={row.lastLines.length > 0 || undefined}
        onPointerEnter={enter}
        onPointerLeave={leave}
        onFocus={enter}
        onBlur={leave}
      >
        <td>
          <input
            type="checkbox"
            aria-label={trans.__('Compare %1', name)}
            disabled={!row.hasStarted}
            checked={isTicked}
            onChange={tick}
          />
          {plot && (
            <span
              className="jp-Sessions-swatch"
              style={{ background: plot.lines.find(line => line.name === name)?.colour }}
            />
          )}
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
          {row.hasStarted && row.dir && (
            <IconButton
              icon={folderIcon}
              title={trans.__('Open the folder of %1', name)}
              onClick={() => showFolder(row.dir!)}
            />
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
