/** Drawing a metric's curves on a canvas, for the page and for the image that a notebook saves. */

import { TranslationBundle } from '@jupyterlab/translation';

import { Break, breakOf, IAxis, Point, Scale, short, stepAxis, valueAxis } from './scale';

export interface ILine {
  name: string;
  /** Its name and parameters. */
  label: string;
  colour: string;
  points: Point[];
}

export interface ILook {
  width: number;
  /** How many of the canvas's pixels make one of the page's. */
  density: number;
  text: string;
  grid: string;
  background: string;
  /** The names of the lines that stand out. */
  chosen?: string[];
  cursor?: Point;
}

// Each has a contrast of about 3:1 or more, on white and on the dark theme's background.
const COLOURS = '#2b83d6 #e06c00 #2e9e44 #e0413a #9a6ad6 #a8755a #d9569f #808a94 #94900f #0f9fb0'.split(' ');
const MARKS: Record<Break, string> = { nan: '×', missing: '○', above: '▲', below: '▼' };
const [FONT, ROW, TOP, HEIGHT, RIGHT] = ['12px sans-serif', 18, 26, 200, 28];

/** More jobs than there are colours get a gradient, so that neighbours in the grid look alike. */
export function colourOf(number: number, total: number): string {
  const hue = Math.round(270 - (250 * (number - 1)) / (total - 1));
  return total <= COLOURS.length ? COLOURS[number - 1]! : `hsl(${hue}, 65%, ${hue > 200 ? 60 : 42}%)`;
}

export class Plot {
  readonly steps: IAxis;
  readonly values: IAxis;
  /** What the marks mean, and which jobs have them. */
  readonly notes: string[] = [];
  readonly title: string;

  constructor(
    readonly metric: string,
    readonly lines: ILine[],
    readonly scale: Scale,
    omitted: number,
    private readonly _trans: TranslationBundle,
  ) {
    const [all, trans] = [lines.map(line => line.points), _trans];
    [this.steps, this.values] = [stepAxis(all), valueAxis(all, scale)];
    this.title = trans._n('%2 by step, for %1 job', '%2 by step, for %1 jobs', lines.length, metric);
    const meanings: Record<Break, string> = {
      above: trans.__('Above the chart'),
      below: trans.__('Below the chart'),
      nan: trans.__('NaN'),
      missing: trans.__('Missing values'),
    };
    for (const kind of Object.keys(meanings) as Break[]) {
      const names = lines
        .filter(line => line.points.some(point => breakOf(point, this.values) === kind))
        .map(line => line.name);
      const some = names.slice(0, 3).join(', ');
      if (names.length > 0) {
        const jobs = names.length > 3 ? trans.__('%1 and %2 more', some, names.length - 3) : some;
        this.notes.push(`${MARKS[kind]} ${meanings[kind]}: ${jobs}.`);
      }
    }
    if (omitted > 0) {
      this.notes.push(trans.__('%1 later jobs are not drawn.', omitted.toLocaleString()));
    }
  }

  /** Returns a function that gives a point's place on the canvas. A break is at the edge. */
  draw(canvas: HTMLCanvasElement, look: ILook): (point: Point) => [number, number] {
    const pen = canvas.getContext('2d')!;
    pen.font = FONT;
    const left = 12 + Math.max(16, ...this.values.ticks.map(tick => pen.measureText(short(tick)).width));
    const legend = this._legend(pen, left, look.width);
    const height = (legend[legend.length - 1]?.y ?? TOP + HEIGHT + 2 * ROW) + ROW / 2 + 2;
    [canvas.width, canvas.height] = [look.width * look.density, height * look.density];
    canvas.style.height = `${height}px`;
    pen.scale(look.density, look.density);
    Object.assign(pen, { font: FONT, textBaseline: 'middle', lineJoin: 'round', fillStyle: look.background });
    pen.fillRect(0, 0, look.width, height);

    const place = ([step, value]: Point): [number, number] => {
      const at = typeof value === 'number' ? this.values.at(value) : Number(value !== '-inf');
      const x = left + this.steps.at(step) * (look.width - left - RIGHT);
      return [x, TOP + HEIGHT * (1 - Math.max(0, Math.min(1, at)))];
    };
    const write = (text: string, x: number, y: number, textAlign: CanvasTextAlign, fillStyle = look.text) =>
      Object.assign(pen, { textAlign, fillStyle }).fillText(text, x, y, look.width - left - RIGHT);
    for (const tick of this.values.ticks) {
      const [, y] = place([0, tick]);
      pen.fillStyle = look.grid;
      pen.fillRect(left, Math.round(y), look.width - left - RIGHT, 1);
      write(short(tick), left - 8, y, 'right');
    }
    this.steps.ticks.forEach(tick => write(short(tick), place([tick, 0])[0], TOP + HEIGHT + 14, 'center'));
    const isLog = this.scale === 'log';
    write(isLog ? this._trans.__('%1, on a log scale', this.title) : this.title, left, ROW / 2, 'left');
    for (const { line, x, y } of legend) {
      pen.fillStyle = line.colour;
      pen.fillRect(x, y - 2, 12, 3);
      write(line.label, x + 16, y, 'left');
    }

    const chosen = this.lines.filter(line => look.chosen?.includes(line.name));
    const isCrowded = this.lines.length > COLOURS.length;
    [pen.globalAlpha, pen.lineWidth] = [
      (isCrowded ? 0.7 : 1) * (chosen.length ? 0.3 : 1),
      isCrowded ? 1 : 1.5,
    ];
    this.lines.forEach(line => this._drawLine(pen, line, place));
    [pen.globalAlpha, pen.lineWidth] = [1, 2.5];
    chosen.forEach(line => this._drawLine(pen, line, place));
    if (look.cursor) {
      pen.strokeStyle = look.text;
      pen.lineWidth = 1.5;
      pen.stroke(circle(place(look.cursor), 5));
    }
    return place;
  }

  /** Each line, or a few along the gradient, in as many rows as it takes. */
  private _legend(pen: CanvasRenderingContext2D, left: number, width: number) {
    const count = this.lines.length > COLOURS.length ? 5 : this.lines.length;
    let [next, y] = [left, TOP + HEIGHT + 2 * ROW];
    return Array.from({ length: count }, (_, index) => {
      const line = this.lines[Math.round((index * (this.lines.length - 1)) / Math.max(1, count - 1))]!;
      const size = 16 + pen.measureText(line.label).width;
      [next, y] = next > left && next + size > width ? [left, y + ROW] : [next, y];
      next += size + 16;
      return { line, x: next - size - 16, y };
    });
  }

  /** A line to a value off the chart keeps its true slope, and ends at the edge. */
  private _drawLine(pen: CanvasRenderingContext2D, line: ILine, place: (point: Point) => [number, number]) {
    Object.assign(pen, { strokeStyle: line.colour, fillStyle: line.colour, textAlign: 'center' });
    const [path, breaks] = [new Path2D(), line.points.map(point => breakOf(point, this.values))];
    const isNumber = (index: number) => typeof line.points[index]?.[1] === 'number';
    const isJoined = (index: number) => isNumber(index - 1) && isNumber(index);
    line.points.forEach((point, index) => {
      const [[x, y], kind] = [place(point), breaks[index]];
      const at = typeof point[1] === 'number' ? Math.max(-1000, Math.min(1000, this.values.at(point[1]))) : 0;
      path[isJoined(index) ? 'lineTo' : 'moveTo'](x, TOP + HEIGHT * (1 - at));
      if (kind && kind !== breaks[index - 1]) {
        pen.fillText(MARKS[kind], x, y);
      } else if (!kind && !isJoined(index) && !isJoined(index + 1)) {
        pen.fill(circle([x, y], 2.5));
      }
    });
    const inside = new Path2D();
    inside.rect(0, TOP, 100_000, HEIGHT);
    pen.save();
    pen.clip(inside);
    pen.stroke(path);
    pen.restore();
  }

  /** The chart as HTML that needs no extension. It is on white, since a reader's theme is not known. */
  toHtml(): string {
    const [canvas, image, figure] = [
      document.createElement('canvas'),
      document.createElement('img'),
      document.createElement('div'),
    ];
    this.draw(canvas, { width: 720, density: 1.5, text: '#444', grid: '#e4e4e4', background: '#fff' });
    Object.assign(image, { alt: this.title, width: 720, src: canvas.toDataURL() });
    figure.append(image, Object.assign(document.createElement('div'), { textContent: this.notes.join(' ') }));
    return figure.innerHTML;
  }
}

function circle([x, y]: [number, number], radius: number): Path2D {
  const path = new Path2D();
  path.arc(x, y, radius, 0, 2 * Math.PI);
  return path;
}
