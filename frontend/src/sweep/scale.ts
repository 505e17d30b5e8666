/** Where a chart's values go. Nothing here needs a browser. */

/** A step and its value. Null is a value that is missing. */
export type Point = [number, number | 'nan' | 'inf' | '-inf' | null];

export const SCALES = ['fitted', 'whole', 'log'] as const;
export type Scale = (typeof SCALES)[number];

/** A line this many times the size of the others would flatten them. */
const FAR = 100;

export interface IAxis {
  /** From 0 at the start of the axis to 1 at its end, and beyond those for a value that is off it. */
  at(value: number): number;
  ticks: number[];
}

/** What keeps a point from being drawn as part of its line. */
export type Break = 'nan' | 'missing' | 'above' | 'below';

export function breakOf([, value]: Point, axis: IAxis): Break | null {
  if (typeof value !== 'number') {
    return value === null ? 'missing' : ({ nan: 'nan', inf: 'above', '-inf': 'below' } as const)[value];
  }
  const at = axis.at(value);
  return at > 1 ? 'above' : at < 0 ? 'below' : null;
}

export function stepAxis(lines: Point[][]): IAxis {
  const last = Math.max(1, ...lines.map(line => line[line.length - 1]?.[0] ?? 0));
  return { at: step => step / last, ticks: roundNumbers(0, last).filter(Number.isInteger) };
}

export function valueAxis(lines: Point[][], scale: Scale): IAxis {
  const values = (scale === 'fitted' ? withoutDiverged(lines) : lines).flatMap(numbersOf);
  if (scale !== 'log') {
    return linear(values);
  }
  const positive = values.filter(value => value > 0);
  const powers = linear(positive.map(Math.log10));
  const at = (value: number) => (value > 0 ? powers.at(Math.log10(value)) : -Infinity);
  const decades = powers.ticks.filter(Number.isInteger);
  const round = powers.ticks.map(power => Number((10 ** power).toPrecision(1)));
  const choices = [decades.map(power => Number(`1e${power}`)), [...new Set(round)], linear(positive).ticks];
  const shown = choices.map(ticks => ticks.filter(tick => at(tick) >= 0 && at(tick) <= 1));
  return { at, ticks: shown.find(ticks => ticks.length > 2) ?? shown[2]! };
}

/** A tick's label. */
export function short(value: number): string {
  const size = Math.abs(value);
  return size >= 1e7 || (size > 0 && size < 1e-4) ? value.toExponential().replace('+', '') : String(value);
}

function numbersOf(line: Point[]): number[] {
  return line.map(([, value]) => value).filter(value => typeof value === 'number');
}

/** Of a line that grows far beyond every start and the usual line, only its own start counts. */
function withoutDiverged(lines: Point[][]): Point[][] {
  const sizeOf = (line: Point[]) => Math.max(0, ...numbersOf(line).map(Math.abs));
  const sound = lines.filter(line => line.every(([, value]) => typeof value !== 'string'));
  const sizes = (sound.length > 0 ? sound : lines).map(sizeOf).filter(Boolean);
  const usual = sizes.sort((a, b) => a - b)[(sizes.length - 1) >> 1] ?? Infinity;
  const limit = FAR * Math.max(usual, ...lines.map(line => Math.abs(numbersOf(line)[0] ?? 0)));
  return lines.map(line => (sizeOf(line) > limit ? line.slice(0, 1) : line));
}

function linear(values: number[]): IAxis {
  // Quartered, so that a span near the largest float cannot overflow.
  const least = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0) / 4;
  const most = values.reduce((a, b) => Math.max(a, b), values[0] ?? 0) / 4;
  const margin = Math.max((most - least) / 25, Math.abs(most) * 1e-9);
  const room = most > least && margin > 1e-300 ? margin : Math.max(Math.abs(most) / 10, most ? 1e-300 : 0.25);
  const [low, high] = [least - room, most + room];
  const ticks = roundNumbers(Math.max(low * 4, -Number.MAX_VALUE), Math.min(high * 4, Number.MAX_VALUE));
  return { at: value => (value / 4 - low) / (high - low), ticks };
}

function roundNumbers(low: number, high: number): number[] {
  const least = high / 7 - low / 7;
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * ([1, 2, 5].find(times => times * power >= least) ?? 10);
  const first = Math.ceil(low / gap);
  return Array.from({ length: Math.floor(high / gap) - first + 1 }, (_, index) =>
    Number(((first + index) * gap).toPrecision(12)),
  );
}
