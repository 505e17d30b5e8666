import { Signal } from '@lumino/signaling';

import { messageOf } from '../host/api';
import { IChart, ITable } from '../host/wire';
import { IWorkbench } from '../workbench';
import { colourOf, Plot } from './plot';
import { Point, Scale } from './scale';

/** A chart rests this many times as long as it took to read, so that a large one keeps no host busy. */
const REST = 4;
const MAX_REST_MS = 10_000;

export interface IChoice {
  metric?: string;
  scale?: Scale;
}

/** The curves of one of a sweep's metrics. They are read after its table, which never waits for them. */
export class FollowedCurves {
  readonly changed = new Signal<this, void>(this);
  /** Null until some job has printed two values. */
  plot: Plot | null = null;
  /** The table that was current when they were asked for. */
  asOf: ITable | null = null;
  problem: string | null = null;
  choice: IChoice = {};

  private _table: ITable | null = null;
  private _isReading = false;
  private _restsUntil = 0;

  constructor(
    private readonly _workbench: IWorkbench,
    private readonly _id: string,
  ) {}

  get metric(): string | undefined {
    return this._table?.metrics.find(name => name === this.choice.metric) ?? this._table?.metrics[0];
  }

  get scale(): Scale {
    return this.choice.scale ?? 'fitted';
  }

  choose(choice: IChoice): void {
    this.choice = { ...this.choice, ...choice };
    this.changed.emit();
    void this._read();
  }

  follow(table: ITable | null): void {
    this._table = table;
    if (Date.now() >= this._restsUntil || !table?.session.sweep?.counts.running) {
      void this._read();
    }
  }

  private async _read(): Promise<void> {
    const [{ metric, choice }, table, began] = [this, this._table, Date.now()];
    if (this._isReading || !table || !metric) {
      return;
    }
    this._isReading = true;
    try {
      const chart = await this._workbench.api.chart(this._id, metric);
      [this.plot, this.asOf, this.problem] = [this._plotOf(metric, chart, table), table, null];
    } catch (error) {
      this.problem = messageOf(error);
    }
    this._isReading = false;
    this._restsUntil = Date.now() + Math.min(REST * (Date.now() - began), MAX_REST_MS);
    this.changed.emit();
    if (choice !== this.choice) {
      void this._read();
    } else if (table !== this._table) {
      this.follow(this._table);
    }
  }

  private _plotOf(metric: string, chart: IChart, { session }: ITable): Plot | null {
    const lines = chart.lines
      .filter(line => line.points.length > 0)
      .map(({ name, params, points }) => ({
        name,
        label: [name, ...Object.entries(params).map(([key, text]) => `${key}=${clipped(text)}`)].join(' '),
        colour: colourOf(Number(name.split('-').pop()), session.sweep!.total),
        points: points as Point[],
      }));
    const hasCurve = lines.some(({ points }) => points.filter(([, value]) => value !== null).length > 1);
    return hasCurve ? new Plot(metric, lines, this.scale, chart.omitted, this._workbench.trans) : null;
  }
}

function clipped(text: string): string {
  return text.length > 24 ? `${text.slice(0, 23)}…` : text;
}
