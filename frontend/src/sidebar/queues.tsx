/** The queues, above what is running. */

import { runIcon } from '@jupyterlab/ui-components';
import * as React from 'react';

import { IconButton, Mark } from '../components';
import { IQueue } from '../host/wire';
import { pauseIcon } from '../icons';
import { reporting } from '../operations';
import { IWorkbench } from '../workbench';

const PACE_MS = 1500;

/** It asks the host only while `isInSight`. */
export function QueueList(props: {
  workbench: IWorkbench;
  isInSight: () => boolean;
}): React.ReactElement | null {
  const { workbench, isInSight } = props;
  const { api, socket, trans } = workbench;
  const [queues, setQueues] = React.useState<IQueue[]>([]);
  const read = React.useCallback(() => api.queues().then(setQueues, () => setQueues([])), [api]);
  React.useEffect(() => {
    const readIfSeen = () => void (isInSight() && !document.hidden && socket.state === 'open' && read());
    const timer = window.setInterval(readIfSeen, PACE_MS);
    readIfSeen();
    return () => window.clearInterval(timer);
  }, [isInSight, read, socket]);

  const shown = queues.filter(
    each => each.name !== 'default' || each.paused || each.running + each.pending > 0,
  );
  return shown.length > 0 ? (
    <div className="jp-Sessions-list jp-Sessions-queues">
      <ul aria-label={trans.__('Queues')}>
        {shown.map(({ name, paused, running, pending, slots, gpus }) => (
          <li key={name} className="jp-Sessions-row">
            <Mark tone={paused ? 'waiting' : running ? 'active' : 'neutral'} />
            <span className="jp-Sessions-name">{trans.__('Queue %1', name)}</span>
            <IconButton
              icon={paused ? runIcon : pauseIcon}
              title={paused ? trans.__('Resume') : trans.__('Pause')}
              label={paused ? trans.__('Resume the queue %1', name) : trans.__('Pause the queue %1', name)}
              onClick={() =>
                reporting(trans.__('Could not change %1.', name), () =>
                  api.pauseQueue(name, !paused).then(read),
                )
              }
            />
            <span className="jp-Sessions-detail jp-Sessions-facts">
              {paused && <span>{trans.__('paused')}</span>}
              <span>{trans._n('%2 of %1 slot', '%2 of %1 slots', slots, running)}</span>
              {pending > 0 && <span>{trans.__('%1 pending', pending.toLocaleString())}</span>}
              {gpus.length > 0 && <span>{trans.__('GPU %1', gpus.join(', '))}</span>}
            </span>
          </li>
        ))}
      </ul>
    </div>
  ) : null;
}
