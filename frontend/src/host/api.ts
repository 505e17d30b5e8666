import { URLExt } from '@jupyterlab/coreutils';
import { ServerConnection } from '@jupyterlab/services';

import {
  IAction,
  IChart,
  IDetails,
  IDisplay,
  IHost,
  IPlan,
  IProject,
  IQueue,
  IRefusal,
  IScreen,
  ISession,
  ISnapshot,
  ITable,
} from './wire';

const PLAN_WAIT_SECONDS = 25; // Under the 30 s after which proxies tend to give up on a request.

/** Its message is the host's own sentence. */
export class Refusal extends ServerConnection.ResponseError {
  readonly code?: string;

  constructor(response: Response, body: Partial<IRefusal>) {
    super(response, body.message);
    this.code = body.code;
  }
}

/** The host's HTTP routes. */
export class Api {
  private _root?: string;

  constructor(readonly settings: ServerConnection.ISettings) {}

  /** Rejects with the reason if this user cannot use the host. */
  async check(): Promise<void> {
    await this._request('GET', 'shells');
  }

  /** The run, listed or not, or null if this server does not have it. */
  async find(runId: string): Promise<IDetails | null> {
    try {
      return await this._json<IDetails>('GET', `sessions/${encodeURIComponent(runId)}?usage=0`);
    } catch (error) {
      if (statusOf(error) === 404) {
        return null;
      }
      throw error;
    }
  }

  /** What a new view would be given, for a run that has left the list. */
  snapshot(runId: string, historyBytes: number): Promise<ISnapshot> {
    return this._json('GET', `${encodeURIComponent(runId)}/snapshot${query({ historyBytes })}`);
  }

  /** The whole log as text, a piece at a time. */
  async textLog(runId: string, signal: AbortSignal): Promise<ReadableStream<string>> {
    const response = await this._request('GET', `${encodeURIComponent(runId)}/output`, undefined, signal);
    return response.body!.pipeThrough(new TextDecoderStream());
  }

  /** The text and HTML that a cell saves. */
  display(runId: string, look: { tail?: number }): Promise<IDisplay> {
    return this._json('GET', `${encodeURIComponent(runId)}/display${query(look)}`);
  }

  logUrl(runId: string): string {
    const xsrf = /\b_xsrf=([^;]*)/.exec(document.cookie)?.[1]; // JupyterHub wants it on a download too.
    return this._url(`${encodeURIComponent(runId)}/output${xsrf ? query({ _xsrf: xsrf }) : ''}`);
  }

  /** The server's root folder. */
  async root(): Promise<string> {
    return (this._root ??= (await this._json<IHost>('GET', 'host')).root);
  }

  /** Its last line, and whether it waits for input. */
  screen(runId: string, isEager = false): Promise<IScreen> {
    return this._json('GET', `${encodeURIComponent(runId)}/screen?lines=1${isEager ? '&eager=1' : ''}`);
  }

  change(runId: string, verb: 'stop' | 'rerun' | 'restart', body: object = {}): Promise<ISession> {
    return this._json('POST', `${encodeURIComponent(runId)}/${verb}`, body);
  }

  async retry(runId: string, anyEnv: boolean): Promise<ISession> {
    const route = `${encodeURIComponent(runId)}/retry`;
    return (await this._json<{ session: ISession }>('POST', route, { anyEnv })).session;
  }

  table(sweep: string, order: Record<string, string | number> = {}): Promise<ITable> {
    return this._json('GET', `host/sweeps/${encodeURIComponent(sweep)}/table${query(order)}`);
  }

  chart(sweep: string, metric: string): Promise<IChart> {
    return this._json('GET', `host/sweeps/${encodeURIComponent(sweep)}/chart${query({ metric })}`);
  }

  async diff(runId: string, other: string): Promise<string> {
    return (await this._json<{ text: string }>('POST', `${encodeURIComponent(runId)}/diff`, { other })).text;
  }

  pauseSweep(sweep: string, paused: boolean): Promise<ISession> {
    return this._json('POST', `host/sweeps/${encodeURIComponent(sweep)}/pause`, { paused });
  }

  async queues(): Promise<IQueue[]> {
    return (await this._json<{ queues: IQueue[] }>('GET', 'host/queues')).queues;
  }

  pauseQueue(name: string, paused: boolean): Promise<IQueue> {
    return this._json('POST', `host/queues/${encodeURIComponent(name)}`, { paused });
  }

  async close(runId: string): Promise<void> {
    await this._request('DELETE', encodeURIComponent(runId));
  }

  startShell(cwd: string, name: string, appearance: object): Promise<ISession> {
    return this._json('POST', 'create', { cwd, name, ...appearance });
  }

  project(cwd: string): Promise<IProject> {
    return this._json('GET', `actions${query({ cwd })}`);
  }

  /** The action that a name stands for now, also if it is hidden or has another spelling. */
  async action(cwd: string, name: string): Promise<IAction> {
    return (await this._json<{ actions: [IAction] }>('GET', `actions${query({ cwd, name })}`)).actions[0];
  }

  runAction(cwd: string, actionId: string, appearance: object): Promise<IPlan> {
    return this._json('POST', 'actions/run', { cwd, actionId, ...appearance });
  }

  /** How far the needs of a pending run have come. */
  plan(runId: string): Promise<IPlan> {
    return this._json('GET', `plans/${encodeURIComponent(runId)}`);
  }

  /** If it `waits`, it answers once the plan has changed. */
  followPlan(plan: IPlan, waits: boolean): Promise<IPlan> {
    return this._json(
      'GET',
      `plans/${plan.planId}${query({ after: plan.version, wait: waits ? PLAN_WAIT_SECONDS : 0 })}`,
    );
  }

  private _url(route: string): string {
    return `${URLExt.join(this.settings.baseUrl, 'api/terminal')}/${route}`;
  }

  private async _json<T>(method: string, route: string, body?: object): Promise<T> {
    return (await (await this._request(method, route, body)).json()) as T;
  }

  private async _request(
    method: string,
    route: string,
    body?: object,
    signal?: AbortSignal,
  ): Promise<Response> {
    const init = { method, signal, body: body && JSON.stringify(body) };
    const response = await ServerConnection.makeRequest(this._url(route), init, this.settings);
    if (!response.ok) {
      throw new Refusal(response, (await response.json().catch(() => ({}))) as Partial<IRefusal>);
    }
    return response;
  }
}

export function statusOf(error: unknown): number | null {
  return error instanceof ServerConnection.ResponseError ? error.response.status : null;
}

/** Whether the network, a proxy or a host that is restarting failed, so that a later try may not. */
export function mayPass(error: unknown): boolean {
  const status = statusOf(error);
  return status === null || status === 408 || status === 429 || status >= 500;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

function query(fields: Record<string, string | number>): string {
  return `?${new URLSearchParams(Object.entries(fields).map(([key, value]) => [key, String(value)]))}`;
}
