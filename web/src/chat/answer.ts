/** One turn: its events, as they change the last turn on the page. */
import { messageOf, post, stream } from "../api/http";
import type { Chat, ChatEvent } from "../api/types";
import { count, duration, number } from "../lib/format";
import { statusOf } from "./session";
import { audit, chat, note } from "./state";
import type { Turn } from "./state";

const DRAW_MS = 33;

function amend(change: (turn: Turn) => Partial<Turn>): void {
  const { turns } = chat.state;
  const last = turns.at(-1);
  if (last) chat.set({ turns: turns.with(-1, { ...last, ...change(last) }) });
}

/** Draws the first piece of text at once, and later ones no faster than the eye follows. */
function typist(): { add: (kind: "model" | "reasoning", text: string) => void; flush: () => void } {
  let pending = { model: "", reasoning: "" };
  let timer: number | undefined;
  const flush = (): void => {
    const { model, reasoning } = pending;
    clearTimeout(timer);
    timer = undefined;
    if (!model && !reasoning) return;
    pending = { model: "", reasoning: "" };
    timer = window.setTimeout(flush, DRAW_MS);
    amend((turn) => ({
      answer: turn.answer + model,
      reasoning: (turn.reasoning ?? "") + reasoning,
      waiting: model ? undefined : "Thinking",
    }));
  };
  return {
    flush,
    add(kind, text) {
      pending[kind] += text;
      if (timer === undefined) flush();
    },
  };
}

function settle(isKept: boolean, wasStopped: boolean): void {
  const outcome = isKept ? "kept" : wasStopped ? "stopped" : "failed";
  const tone = ({ kept: "good", stopped: "warn", failed: "bad" } as const)[outcome];
  amend(() => ({ outcome, waiting: undefined }));
  note("steps", `Turn ${chat.state.turns.length} ${isKept ? "answered" : outcome}`, tone);
}

function take(event: ChatEvent, wasStopped: boolean): void {
  switch (event.type) {
    case "progress":
      return amend(() => ({
        waiting: `Reading ${number(event.tokens_read)} of ${number(event.tokens)} tokens`,
      }));
    case "sources":
      note("log", `the model was shown ${count(event.sources.length, "passage")}`);
      return amend((turn) => ({
        sources: event.sources,
        notes: [...(turn.notes ?? []), ...event.source_notes],
      }));
    case "audit":
      audit(event);
      return amend((turn) => ({ notes: [...(turn.notes ?? []), event.details] }));
    case "runtime":
      return note("log", event.message);
    case "error":
      note("log", event.message, wasStopped ? "warn" : "bad");
      return amend(() => ({ error: event.message }));
    case "complete":
      return settle(event.success, wasStopped);
  }
}

/** Stopping asks the server, and goes on listening: only the server knows if the turn was kept. */
async function listen(path: string, prompt: string, stop: AbortSignal): Promise<void> {
  const text = typist();
  const cancel = (): void => void post(`${path}/cancel`).catch(() => {});
  stop.throwIfAborted();
  stop.addEventListener("abort", cancel);
  try {
    for await (const event of stream<ChatEvent>(`${path}/message/stream`, { prompt })) {
      // A cancel that came before the prompt did nothing.
      if (event.type === "runtime" && stop.aborted) cancel();
      if (event.type === "model" || event.type === "reasoning") {
        text.add(event.type, event.text);
      } else {
        text.flush();
        take(event, stop.aborted);
      }
    }
  } finally {
    text.flush();
    stop.removeEventListener("abort", cancel);
  }
}

function noteUsage(session: Chat): void {
  const usage = session.last_turn;
  amend(() => ({ usage }));
  chat.set({ session });
  note(
    "log",
    `${count(usage.input_tokens, "token")} in (${number(usage.cached_tokens)} cached), ` +
      `${number(usage.output_tokens)} out, in ${duration((usage.prompt_us + usage.generation_us) / 1000)}`,
  );
}

/** Gives the session as it is afterwards, or null if the server has ended it. */
export async function answer(
  session: Chat,
  prompt: string,
  stop: AbortSignal,
): Promise<Chat | null> {
  chat.set({ phase: "answering" });
  amend(() => ({ waiting: "Reading" }));
  note("steps", `Turn ${chat.state.turns.length} sent`);
  await listen(`/api/chat/${session.session_id}`, prompt, stop).catch((error: unknown) => {
    amend(() => ({ error: messageOf(error) }));
    settle(false, stop.aborted);
  });
  const status = await statusOf(session);
  if (status && status !== session && chat.state.turns.at(-1)?.outcome === "kept")
    noteUsage(status);
  return status;
}
