/** Requests to the server that served the page. Content travels in bodies, never in a URL. */

export class ApiError extends Error {
  /** `status` is 0 when there was no reply. */
  constructor(
    message: string,
    readonly status: number,
    readonly body: unknown = null,
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

function unreachable(cause: unknown): never {
  if (cause instanceof DOMException && cause.name === "AbortError") throw cause;
  throw new ApiError("The server does not answer. Is tacet serve still running?", 0);
}

async function send(path: string, options: RequestInit): Promise<Response> {
  const reply = await fetch(path, { cache: "no-store", ...options }).catch(unreachable);
  if (reply.ok) return reply;
  const body = (await reply.json().catch(() => null)) as { error?: string } | null;
  throw new ApiError(body?.error ?? `The server answered ${reply.status}.`, reply.status, body);
}

function posting(body: object): RequestInit {
  return { method: "POST", body: body instanceof FormData ? body : JSON.stringify(body) };
}

export async function get<T>(path: string): Promise<T> {
  return (await (await send(path, {})).json().catch(unreachable)) as T;
}

export async function post<T>(path: string, body: object = {}): Promise<T> {
  return (await (await send(path, posting(body))).json().catch(unreachable)) as T;
}

/** For a page that is going away: the request outlives it. */
export function postLast(path: string): void {
  send(path, { method: "POST", keepalive: true }).catch(() => {});
}

export async function* stream<T extends { type: string }>(
  path: string,
  body: object,
  signal?: AbortSignal,
): AsyncGenerator<T> {
  const reply = await send(path, { ...posting(body), signal });
  const reader = reply.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", isComplete = false; ;) {
    const piece = await reader?.read().catch(unreachable);
    if (!piece || piece.done) {
      if (isComplete) return;
      throw new ApiError("The server broke off its reply.", 0);
    }
    const events = (rest + piece.value).split("\n\n");
    rest = events.pop() ?? "";
    for (const text of events) {
      const event = JSON.parse(text.slice("data: ".length)) as T;
      isComplete = event.type === "complete";
      yield event;
    }
  }
}

export interface Step {
  label: string;
  done: number;
  total: number;
}

type WorkEvent<T> =
  ({ type: "step" } & Step) | ({ type: "result" } & T) | { type: "error"; message: string };

/** Long work that tells of its steps, and ends with a result or an error. */
export async function work<T>(
  path: string,
  body: object,
  onStep: (step: Step) => void,
  signal?: AbortSignal,
): Promise<T> {
  let result: T | undefined;
  let failure = { message: "The server sent no result." };
  for await (const event of stream<WorkEvent<T>>(path, body, signal)) {
    if (event.type === "step") onStep(event);
    else if (event.type === "result") result = event;
    else if (event.type === "error") failure = event;
  }
  if (result === undefined) throw new ApiError(failure.message, 200, failure);
  return result;
}
