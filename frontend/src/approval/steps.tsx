/** What an action and its needs would run, shown so that no part of it can hide. */

import { TranslationBundle } from '@jupyterlab/translation';
import * as React from 'react';

import { IAction } from '../host/wire';

export function Steps({ steps, trans }: { steps: IAction[]; trans: TranslationBundle }): React.ReactElement {
  const box = React.useRef<HTMLDivElement>(null);
  const [overflows, setOverflows] = React.useState(false);
  React.useLayoutEffect(() => {
    const node = box.current!;
    const observer = new ResizeObserver(() => setOverflows(node.scrollHeight > node.clientHeight));
    observer.observe(node);
    return () => observer.disconnect();
  }, []);
  return (
    <>
      <div ref={box} className="jp-Sessions-steps" tabIndex={overflows ? 0 : undefined}>
        {steps.map(step => (
          <Step key={step.id} step={step} trans={trans} />
        ))}
      </div>
      {overflows && (
        <p className="jp-Sessions-more">{trans.__('There is more. Scroll to read all of it.')}</p>
      )}
    </>
  );
}

/** One with no command still starts a shell, with its variables and on its target. */
function Step({ step, trans }: { step: IAction; trans: TranslationBundle }): React.ReactElement | null {
  const settings = settingsOf(step);
  return step.command || step.on || settings.length > 0 ? (
    <figure>
      <figcaption>
        <strong>{visible(step.id, trans)}</strong>{' '}
        {visible(step.on ? trans.__('on %1', step.on) : trans.__('in %1', step.cwd), trans)}
      </figcaption>
      {step.command && <pre>{visible(step.command, trans)}</pre>}
      {step.script && <pre>{visible(step.script, trans)}</pre>}
      {settings.length > 0 && (
        <dl>
          {settings.map(([key, value]) => (
            <React.Fragment key={key}>
              <dt>{key}</dt>
              <dd>{visible(value, trans)}</dd>
            </React.Fragment>
          ))}
        </dl>
      )}
    </figure>
  ) : null;
}

/** Under their keys in the actions file. A target's options can run a command on this machine. */
function settingsOf({ target, envNames, envFile }: IAction): [string, string][] {
  const list = (words?: string[] | null) => words && JSON.stringify(words);
  const settings = {
    ssh: target?.ssh,
    ssh_args: target?.sshArgs.length ? list(target.sshArgs) : null,
    via: list(target?.via),
    slurm: list(target?.slurm),
    python: target?.python,
    cwd: target?.cwd,
    env: envNames?.join(', '),
    env_file: envFile,
  };
  return Object.entries(settings).filter((entry): entry is [string, string] => Boolean(entry[1]));
}

/** Control and direction characters could make a command read as another, and a long gap as a shorter one. */
function visible(text: string, trans: TranslationBundle): string {
  return text
    .replace(/(?![\n\t ])[\p{Cc}\p{Cf}\p{Z}]/gu, found => `\\u{${found.codePointAt(0)!.toString(16)}}`)
    .replace(/[ \t]{40,}/g, gap => ` ⟨${trans.__('%1 spaces', gap.length)}⟩ `)
    .replace(/\n(?:[ \t]*\n){3,}/g, gap => `\n⟨${trans.__('%1 blank lines', gap.split('\n').length - 2)}⟩\n`);
}
