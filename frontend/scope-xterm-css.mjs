// JupyterLab's terminal has its own version of xterm.js, which our copy of the style sheet must not reach.
import { readFileSync, writeFileSync } from 'node:fs';

const sheet = readFileSync('node_modules/@xterm/xterm/css/xterm.css', 'utf8');
writeFileSync('lib/xterm.css', `.jp-Sessions-terminal {\n${sheet}\n}\n`);
