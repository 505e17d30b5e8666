/** Places in files that output names: `path:line:column`, a Python traceback's frames, and file URLs. */

export interface IPlace {
  path: string;
  line: number;
  column: number;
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

/** The path from the server's root, or null if the file is outside it. */
export function underRoot(path: string, cwd: string, root: string): string | null {
  const parts: string[] = [];
  for (const part of (path.startsWith('/') ? path : `${cwd}/${path}`).split('/')) {
    if (part === '..') {
      parts.pop();
    } else if (part && part !== '.') {
      parts.push(part);
    }
  }
  const above = root.split('/').filter(Boolean);
  return above.every((part, index) => part === parts[index]) ? parts.slice(above.length).join('/') : null;
}
