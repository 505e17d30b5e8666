/** A sweep's chart: its controls, its canvas, and the value under the pointer or the keys' cursor. */

import * as React from 'react';

import { IWorkbench } from '../workbench';
import { FollowedCurves } from './curves';
import { ILine, Plot } from './plot';
import { Point, Scale, SCALES } from './scale';

const REACH = 30; // How near the pointer must come to a point, in pixels.

/** Or the notebook would take the arrow keys. It has to be on the very element that has the focus. */
const OWN_KEYS = { 'data-lm-suppress-shortcuts': true };

interface IProps {
  workbench: IWorkbench;
  curves: FollowedCurves;
  metrics: string[];
  /** The jobs whose lines stand out. */
  chosen: string[];
}

/** It names its job and step, so that it stays in place as the curves grow. */
type Cursor = { name: string; step: number } | null;

export function Chart({ workbench, curves, metrics, chosen }: IProps): React.ReactElement {
  const [{ trans }, { plot }] = [workbench, curves];
  const [cursor, setCursor] = React.useState<Cursor>(null);
  const line = plot?.lines.find(each => each.name === cursor?.name);
  const point = line && nearest(line.points, ([step]) => Math.abs(step - cursor!.step));
  const scales = { fitted: trans.__('Fitted'), whole: trans.__('Every value'), log: trans.__('Logarithmic') };
  return (
    <div className="jp-Sessions-chart">
      <div className="jp-Sessions-chartBar">
        {metrics.length > 1 && (
          <select
            {...OWN_KEYS}
            aria-label={trans.__('Metric')}
            value={curves.metric}
            onChange={event => curves.choose({ metric: event.target.value })}
          >
            {metrics.map(name => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        {plot && (
          <select
            {...OWN_KEYS}
            aria-label={trans.__('Scale')}
            value={curves.scale}
            onChange={event => curves.choose({ scale: event.target.value as Scale })}
          >
            {SCALES.map(scale => (
              <option key={scale} value={scale}>
                {scales[scale]}
              </option>
            ))}
          </select>
        )}
        <span aria-live="polite">
          {plot && point
            ? trans.__(
                '%1: %2 is %3 at step %4',
                line.label,
                plot.metric,
                point[1] ?? trans.__('missing'),
                point[0],
              )
            : !plot && trans.__('No job has printed two numbers for it.')}
        </span>
      </div>
      {plot && (
        <Canvas {...{ workbench, plot, line, point, setCursor }} chosen={line ? [line.name] : chosen} />
      )}
      {plot && plot.notes.length > 0 && <div>{plot.notes.join(' ')}</div>}
      {curves.problem && <div>{trans.__('The chart is not current. %1', curves.problem)}</div>}
    </div>
  );
}

function Canvas(props: {
  workbench: IWorkbench;
  plot: Plot;
  chosen: string[];
  line?: ILine;
  point?: Point;
  setCursor: (cursor: Cursor) => void;
}): React.ReactElement {
  const { workbench, plot, chosen, line, point, setCursor } = props;
  const canvas = React.useRef<HTMLCanvasElement>(null);
  const place = React.useRef<(point: Point) => [number, number]>();
  const [width, setWidth] = React.useState(0);
  const [theme, changeTheme] = React.useReducer((count: number) => count + 1, 0);

  React.useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry!.contentRect.width)));
    const onLook = () => changeTheme();
    observer.observe(canvas.current!);
    workbench.lookChanged.connect(onLook);
    return () => {
      observer.disconnect();
      workbench.lookChanged.disconnect(onLook);
    };
  }, [workbench]);

  React.useEffect(() => {
    if (width > 0) {
      const { color: text, borderTopColor: grid } = getComputedStyle(canvas.current!);
      const look = { width, density: window.devicePixelRatio, text, grid, background: 'transparent' };
      place.current = plot.draw(canvas.current!, { ...look, chosen, cursor: point });
    }
  }, [plot, width, theme, chosen.join('\n'), point]);

  const moveTo = (to?: ILine, at?: Point) => to && at && setCursor({ name: to.name, step: at[0] });
  const onPointerMove = ({ nativeEvent: { offsetX, offsetY } }: React.PointerEvent) => {
    const distance = (to: Point) => {
      const [x, y] = place.current?.(to) ?? [Infinity, Infinity];
      return Math.hypot(x - offsetX, y - offsetY);
    };
    const each = plot.lines.map(to => [to, nearest(to.points, distance)] as const);
    const [to, at] = nearest(each, ([, at]) => distance(at));
    return distance(at) < REACH ? moveTo(to, at) : setCursor(null);
  };
  const onKeyDown = (event: React.KeyboardEvent) => {
    const first = plot.lines[0]!;
    const [row, { points }] = [line ? plot.lines.indexOf(line) : -1, line ?? first];
    const column = point ? points.indexOf(point) : points.length - 1;
    const moves: Record<string, [ILine | undefined, Point | undefined]> = {
      ArrowDown: [plot.lines[row + 1], points[column]],
      ArrowUp: [plot.lines[Math.max(0, row - 1)], points[column]],
      ArrowLeft: [line ?? first, points[Math.max(0, column - 1)]],
      ArrowRight: [line ?? first, points[column + 1] ?? points[column]],
      Home: [line ?? first, points[0]],
      End: [line ?? first, points[points.length - 1]],
    };
    if (moves[event.key]) {
      event.preventDefault();
      moveTo(...moves[event.key]!);
    }
  };
  return (
    <canvas
      ref={canvas}
      {...OWN_KEYS}
      tabIndex={0}
      role="application"
      aria-label={workbench.trans.__('%1. The arrow keys read its values.', plot.title)}
      {...{ onPointerMove, onKeyDown }}
      onPointerLeave={() => setCursor(null)}
      onBlur={() => setCursor(null)}
    />
  );
}

function nearest<T>(items: T[], distance: (item: T) => number): T {
  return items.reduce((best, item) => (distance(item) < distance(best) ? item : best));
}
