/** What a cell's output stores. Notebooks keep it for good: docs/storage.md has the rules. */

import { JSONExt, ReadonlyPartialJSONObject } from '@lumino/coreutils';

export const MIME_TYPE = 'application/vnd.jupyter-sessions.view+json';

const DEFAULT_ROWS = 24;
const MIN_ROWS = 2;
const MAX_ROWS = 500; // The host's limit.

export interface IViewData {
  runId: string;
  name: string;
  readOnly: boolean;
  finished: boolean;
  maxRows: number;
  /** Null is the default. It is unknown in the oldest outputs. */
  tail: number | null | undefined;
  open: string | null;
  /** Whether it stands in for a turn's or a quiet run's text, only while that is being answered. */
  answering: boolean;
}

/** Null for a version that we do not know, and for anything malformed. */
export function readView(bundle: ReadonlyPartialJSONObject): IViewData | null {
  const { version, runId, name, readOnly, finished, maxRows, tail, open, answering } = entryOf(bundle);
  if (version !== 1 || !isRunId(runId)) {
    return null;
  }
  const rows = typeof maxRows === 'number' ? Math.floor(maxRows) : DEFAULT_ROWS;
  return {
    runId,
    name: typeof name === 'string' ? name : runId,
    readOnly: readOnly === true,
    finished: finished === true,
    maxRows: Math.min(Math.max(rows, MIN_ROWS), MAX_ROWS),
    tail: typeof tail === 'number' || tail === null ? tail : undefined,
    open: typeof open === 'string' ? open : null,
    answering: answering === true,
  };
}

/** The same output, with the text and HTML that the host now gives for this run. */
export function withDisplay(
  bundle: ReadonlyPartialJSONObject,
  runId: string,
  { data, finished }: { data: Record<string, string>; finished: boolean },
): ReadonlyPartialJSONObject {
  return { ...bundle, ...data, [MIME_TYPE]: { ...entryOf(bundle), runId, finished } };
}

/** The later run that this output has moved on to, from its metadata. */
export function readFollowed(metadata: ReadonlyPartialJSONObject): string | null {
  const { followRunId } = entryOf(metadata);
  return isRunId(followRunId) ? followRunId : null;
}

export function withFollowed(metadata: ReadonlyPartialJSONObject, runId: string): ReadonlyPartialJSONObject {
  return { ...metadata, [MIME_TYPE]: { ...entryOf(metadata), followRunId: runId } };
}

export function textOf(value: unknown): string {
  return Array.isArray(value) ? value.join('') : typeof value === 'string' ? value : '';
}

export function entryOf(bundle: ReadonlyPartialJSONObject, type = MIME_TYPE): ReadonlyPartialJSONObject {
  const entry = bundle[type];
  return entry && JSONExt.isObject(entry) ? entry : {};
}

function isRunId(value: unknown): value is string {
  return typeof value === 'string' && /^[\w-]{1,128}$/.test(value);
}
