/** Places in files that output names: `path:line:column`, a Python traceback's frames, and file URLs. */

export interface IPlace {
  path: string;
  line: number;
  column: number;
  /** Where a relative path may start, from the run's folder. That folder itself is the default. */
  folders?: string[];
}

export interface IMention extends IPlace {
  start: number;
  end: number;
}

const MENTION =
  /File "(?<quoted>[^"]+)", line (?<frame>\d+)|(?<![^\s"'`([<=])(?<path>[^\s:"'`()[\]<>=]+):(?<line>\d+)(?::(?<column>\d+))?/g;

export function mentionsIn(text: string): IMention[] {
  return [...text.matchAll(MENTION)].flatMap(({ 0: whole, index, groups }) => {
    const { quoted, frame, path = quoted!, line = frame, column = '1' } = groups!;
    const place = { path, line: Number(line), column: Number(column) };
    return /\p{L}/u.test(path) ? [{ ...place, start: index, end: index + whole.length }] : [];
  });
}

/** The rows between make's "Entering directory" and its "Leaving directory". */
export interface IVisit {
  folder: string;
  level: number;
  from: number;
  to: number;
}

const MAKE = /^(?:g?make|ninja)(?:\[(\d+)\])?: (?:(Entering|Leaving) directory ['`‘"](.*)['’"]\s*$)?/;

/** Either line may be missing: the run may go on, and the text may be only the end of its output. */
export function visitsIn(lines: string[]): IVisit[] {
  const [open, closed]: [IVisit[], IVisit[]] = [[], []];
  lines.forEach((line, row) => {
    const [, level = '0', verb, folder] = MAKE.exec(line) ?? [];
    if (folder) {
      const visit = { folder, level: Number(level), from: -1, to: Infinity };
      if (verb === 'Entering') {
        open.push({ ...visit, from: row });
      } else {
        const index = open.findLastIndex(each => each.folder === folder && each.level === visit.level);
        closed.push({ ...(index < 0 ? visit : open.splice(index, 1)[0]!), to: row });
      }
    }
  });
  return [...open, ...closed];
}

/** The folders in which that line may have been printed: several under `make -j`, and none if make did not say. */
export function whereIs(line: string, row: number, visits: IVisit[]): string[] {
  const around = visits.filter(({ from, to }) => from < row && row < to);
  const own = MAKE.exec(line);
  const level = own ? Number(own[1] ?? 0) : Math.max(0, ...around.map(each => each.level));
  const folders = around.filter(each => each.level === level).map(each => each.folder);
  return level === 0 && folders.length === 0 ? ['.'] : folders;
}

/** Tools put the line in the fragment, or after a colon. */
export function placeOfUrl(url: string): IPlace | null {
  try {
    const { protocol, pathname, hash } = new URL(url);
    const [, path, line = '1', column = '1'] = /^(.*?)(?:(?::|#L?)(\d+)(?::(\d+))?)?$/.exec(pathname + hash)!;
    return protocol === 'file:'
      ? { path: decodeURIComponent(path!), line: Number(line), column: Number(column) }
      : null;
  } catch {
    return null;
  }
}

export function resolve(path: string, folder: string): string {
  return path.startsWith('/') ? path : `${folder}/${path}`;
}

/** The path from the server's root, or null if the file is outside it. */
export function underRoot(path: string, cwd: string, root: string): string | null {
  const parts: string[] = [];
  for (const part of resolve(path, cwd).split('/')) {
    if (part === '..') {
      parts.pop();
    } else if (part && part !== '.') {
      parts.push(part);
    }
  }
  const above = root.split('/').filter(Boolean);
  return above.every((part, index) => part === parts[index]) ? parts.slice(above.length).join('/') : null;
}
