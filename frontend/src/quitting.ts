import { JupyterFrontEnd } from '@jupyterlab/application';

/**
 * File > Shut Down deletes every terminal before it stops the server, and every session is listed as one.
 * The server cannot tell that from the user's own Shut Down, so that step is left out while the command runs.
 * Plain terminals end with the server anyway.
 */
export function keepSessionsOnQuit({ commands, serviceManager: { terminals } }: JupyterFrontEnd): void {
  let quitting = 0;
  commands.commandExecuted.connect((_, { id, result }) => {
    if (id === 'filemenu:shutdown') {
      quitting++;
      const done = () => void quitting--;
      result.then(done, done);
    }
  });
  const shutdownAll = terminals.shutdownAll.bind(terminals);
  terminals.shutdownAll = () => (quitting ? Promise.resolve() : shutdownAll());
}
