import { LabIcon } from '@jupyterlab/ui-components';

export const sessionsIcon = new LabIcon({
  name: 'jupyter-sessions:sessions',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <g class="jp-icon3 jp-icon-selectable" fill="#616161">
      <path d="M6 2h14a2 2 0 0 1 2 2v12h-2V4H6z"/>
      <path fill-rule="evenodd" d="M3.5 6h13A1.5 1.5 0 0 1 18 7.5v13a1.5 1.5 0 0 1-1.5 1.5h-13
        A1.5 1.5 0 0 1 2 20.5v-13A1.5 1.5 0 0 1 3.5 6zm2.2 4L4.4 11.3 7.1 14l-2.7 2.7L5.7 18l4-4z
        M10.5 16.2V18h5v-1.8z"/>
    </g>
  </svg>`,
});

export const pauseIcon = new LabIcon({
  name: 'jupyter-sessions:pause',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24">
    <path class="jp-icon3" fill="#616161" d="M6 5h4v14H6zm8 0h4v14h-4z"/>
  </svg>`,
});
