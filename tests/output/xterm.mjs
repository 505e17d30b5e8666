// Reads a JSON list of {cols, rows, writes} and prints what xterm.js shows after each.
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';

const require = createRequire(new URL('../../frontend/', import.meta.url));
const { Terminal } = require('@xterm/headless');

function look(cell) {
  const background = cell.isBgDefault() ? '' : cell.getBgColor();
  if (!cell.getChars().trim() && !cell.isInverse() && !cell.isUnderline()) {
    return `${background}`; // No other attribute of a blank can be seen.
  }
  const flags = [cell.isBold(), cell.isInverse(), cell.isUnderline()].map(flag => (flag ? 1 : 0)).join('');
  return `${background}/${cell.isFgDefault() ? '' : cell.getFgColor()}/${flags}`;
}

function shown(terminal) {
  const buffer = terminal.buffer.active;
  const lines = Array.from({ length: buffer.length }, (_, row) => buffer.getLine(row));
  const screen = lines.slice(buffer.baseY);
  return {
    screen: screen.map(line => line.translateToString().trimEnd()),
    scrollback: lines.slice(0, buffer.baseY).map(line => line.translateToString().trimEnd()),
    looks: screen.map(line => Array.from({ length: terminal.cols }, (_, x) => look(line.getCell(x))).join()),
    cursor: [buffer.cursorX, buffer.cursorY],
    modes: { ...terminal.modes, buffer: buffer.type },
  };
}

const results = [];
for (const { cols, rows, writes } of JSON.parse(readFileSync(0, 'utf8'))) {
  const terminal = new Terminal({ cols, rows, scrollback: 50_000, allowProposedApi: true, logLevel: 'off' });
  for (const text of writes) {
    await new Promise(resolve => terminal.write(text, resolve));
  }
  results.push(shown(terminal));
  terminal.dispose();
}
process.stdout.write(JSON.stringify(results));
