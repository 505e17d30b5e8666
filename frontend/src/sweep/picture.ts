/** The chart as an image in a cell's saved HTML, where any viewer of the notebook finds it. */

import { ReadonlyPartialJSONObject } from '@lumino/coreutils';

import { textOf } from '../cell/format';
import { FollowedCurves, IChoice } from './curves';
import { Plot } from './plot';
import { SCALES } from './scale';

const START = '<div class="jp-Sessions-picture" ';
const LIVE_MS = 10_000; // Each new image is sent to every collaborator, and marks the notebook as unsaved.

export class Picture {
  private _made: { plot: Plot | null; html: string; at: number } | null = null;

  /** The HTML with the chart in it. One that shows the same curves is left alone, whichever browser drew it. */
  addTo(html: string, { plot, asOf }: FollowedCurves): string {
    const made = this._made;
    const isSameChoice = made?.plot?.metric === plot?.metric && made?.plot?.scale === plot?.scale;
    const canWait =
      asOf?.session.sweep?.counts.running && isSameChoice && made && Date.now() < made.at + LIVE_MS;
    if (made?.plot !== plot && !canWait) {
      const start = plot && `${START}data-curves="${digestOf(plot)}">`;
      const kept = start && [html, made?.html].find(each => each?.includes(start));
      const image = kept ? kept.slice(kept.indexOf(start)) : plot ? `${start}${plot.toHtml()}</div>` : '';
      this._made = { plot, html: image, at: Date.now() };
    }
    return html.split(START)[0] + this._made!.html;
  }
}

export function hasPicture(html: string): boolean {
  return html.includes(START);
}

/** The metric and scale of a saved chart. */
export function choiceOf({ metric, scale }: ReadonlyPartialJSONObject): IChoice {
  return { metric: textOf(metric), scale: SCALES.find(each => each === scale) };
}

function digestOf({ metric, scale, lines, notes }: Plot): string {
  const text = JSON.stringify([metric, scale, lines, notes]);
  let hash = 0;
  for (let index = 0; index < text.length; index++) {
    hash = (Math.imul(hash, 31) + text.charCodeAt(index)) >>> 0;
  }
  return hash.toString(16);
}
