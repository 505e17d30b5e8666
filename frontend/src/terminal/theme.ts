import type { ITheme } from '@xterm/xterm';

// Material colours, as in the rest of JupyterLab: the eight plain ones, then the eight bright ones.
const NAMES = ['black', 'red', 'green', 'yellow', 'blue', 'magenta', 'cyan', 'white'] as const;
const ON_LIGHT = [
  ['#212121', '#c62828', '#2e7d32', '#9e6a00', '#1565c0', '#8e24aa', '#00838f', '#bdbdbd'],
  ['#616161', '#e53935', '#388e3c', '#b28704', '#1e88e5', '#ab47bc', '#0097a7', '#fafafa'],
] as const;
const ON_DARK = [
  ['#212121', '#ef5350', '#66bb6a', '#fbc02d', '#42a5f5', '#ba68c8', '#26c6da', '#e0e0e0'],
  ['#9e9e9e', '#ff8a80', '#a5d6a7', '#ffee58', '#90caf9', '#e1bee7', '#80deea', '#ffffff'],
] as const;

export function isLight(): boolean {
  const { dataset, classList } = document.body;
  const isDarkElsewhere =
    classList.contains('vscode-dark') || document.documentElement.matches('[theme=dark]');
  return dataset.jpThemeLight !== 'false' && !isDarkElsewhere;
}

function variable(name: string): string {
  return getComputedStyle(document.body).getPropertyValue(name).trim();
}

/** A theme may give a colour or a length in any CSS notation. This has the browser work it out. */
function computed(property: 'color' | 'fontSize', name: string, otherwise: string): string {
  const probe = document.body.appendChild(document.createElement('span'));
  probe.style[property] = `var(${name}, ${otherwise})`;
  const value = getComputedStyle(probe)[property];
  probe.remove();
  return value;
}

/** With a colour that is partly transparent, xterm.js cannot work out reverse video. */
function opaque(colour: string): string {
  return colour.replace(/^rgba\((.*),[^,]*\)$/, 'rgb($1)');
}

/** The options of xterm.js that follow JupyterLab's theme. */
export function currentLook(): { theme: ITheme; fontFamily: string; fontSize: number } {
  const [plain, bright] = isLight() ? ON_LIGHT : ON_DARK;
  const background = computed('color', '--jp-layout-color0', isLight() ? '#fff' : '#1e1e1e');
  const foreground = opaque(computed('color', '--jp-content-font-color1', isLight() ? '#212121' : '#eee'));
  const colours = NAMES.flatMap((name, index) => [
    [name, plain[index]],
    [`bright${name.charAt(0).toUpperCase()}${name.slice(1)}`, bright[index]],
  ]);
  return {
    fontFamily: variable('--jp-code-font-family') || 'monospace',
    fontSize: parseFloat(computed('fontSize', '--jp-code-font-size', '13px')),
    theme: {
      ...(Object.fromEntries(colours) as ITheme),
      background,
      foreground,
      cursor: foreground,
      cursorAccent: background,
      selectionBackground: isLight() ? '#2196f347' : '#64b5f666',
    },
  };
}
