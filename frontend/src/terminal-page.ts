import { JupyterFrontEnd } from '@jupyterlab/application';
import { MainAreaWidget } from '@jupyterlab/apputils';
import { PageConfig } from '@jupyterlab/coreutils';

/**
 * Notebook 7 focuses a terminal's page as it starts to load. If the page is not laid out by then, nothing gets
 * the focus and keys go nowhere. So ask again once the terminal is in sight.
 */
export function focusTerminalPage({ shell }: JupyterFrontEnd): void {
  const focusOnceShown = async () => {
    const tab = shell.currentWidget;
    if (tab instanceof MainAreaWidget) {
      await tab.revealed;
      const observer = new IntersectionObserver(entries => {
        if (entries.some(each => each.isIntersecting)) {
          observer.disconnect();
          if (document.activeElement === document.body) {
            tab.activate();
          }
        }
      });
      observer.observe(tab.node);
    }
  };
  if (PageConfig.getOption('notebookPage') === 'terminals') {
    shell.currentChanged?.connect(() => void focusOnceShown());
    void focusOnceShown();
  }
}
