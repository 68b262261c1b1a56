/** What the user can do in a conversation. One thing runs at a time. */
import { get, hasStatus, messageOf, post, stream } from "../api/http";
import type { Chat, ChatEvent } from "../api/types";
import { ingestFiles } from "../corpora/ingest";
import { count, duration, number } from "../lib/format";
import { corpora } from "../lib/load";
import type { Order } from "./plan";
import { beginAfresh, conclude, destroyAttachment, endSession, sessionFor } from "./session";
import { audit, chat, choose, FORGOTTEN, holdsContent, note } from "./state";
import type { ChatState, Turn } from "./state";

let running = Promise.resolve();
let stopper = new AbortController();

function begin(phase: ChatState["phase"], work: () => Promise<void>): void {
  if (chat.state.phase !== "idle") return;
  beginAfresh();
  stopper = new AbortController();
  chat.set({ phase, error: null });
  running = work()
    .catch((error: unknown) =>
      chat.set({ error: stopper.signal.aborted ? null : messageOf(error) }),
    )
    .finally(() => chat.set({ phase: "idle", reading: null }));
}

function amend(change: (turn: Turn) => Partial<Turn>): void {
  const { turns } = chat.state;
  const last = turns.at(-1);
  if (last) chat.set({ turns: turns.with(-1, { ...last, ...change(last) }) });
}

function cancel(): void {
  const { session } = chat.state;
  if (session) post(`/api/chat/${session.session_id}/cancel`).catch(() => {});
}

function take(event: ChatEvent): void {
  switch (event.type) {
    case "model":
      return amend((turn) => ({ answer: turn.answer + event.text, waiting: undefined }));
    case "reasoning":
      return amend((turn) => ({
        reasoning: (turn.reasoning ?? "") + event.text,
        waiting: "Thinking",
      }));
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
      // A cancel that came before the prompt did nothing.
      if (stopper.signal.aborted) cancel();
      return note("log", event.message);
    case "error":
      note("log", event.message, stopper.signal.aborted ? "warn" : "bad");
      return amend(() => ({ error: event.message }));
    case "complete":
      return settle(event.success);
  }
}

function settle(isKept: boolean): void {
  const outcome = isKept ? "kept" : stopper.signal.aborted ? "stopped" : "failed";
  const tone = ({ kept: "good", stopped: "warn", failed: "bad" } as const)[outcome];
  amend(() => ({ outcome, waiting: undefined }));
  note("steps", `Turn ${chat.state.turns.length} ${isKept ? "answered" : outcome}`, tone);
}

/** The live session as it is now; null if the server has ended it. */
export async function statusOf(session: Chat): Promise<Chat | null> {
  return get<Chat>(`/api/chat/${session.session_id}/status`).catch((error: unknown) =>
    hasStatus(error, 404) ? null : session,
  );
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

async function answer(session: Chat, prompt: string): Promise<void> {
  chat.set({ phase: "answering" });
  amend(() => ({ waiting: "Reading" }));
  note("steps", `Turn ${chat.state.turns.length} sent`);
  try {
    stopper.signal.throwIfAborted();
    const path = `/api/chat/${session.session_id}/message/stream`;
    for await (const event of stream<ChatEvent>(path, { prompt })) take(event);
  } catch (error) {
    amend(() => ({ error: messageOf(error) }));
    settle(false);
  }
  const status = await statusOf(session);
  if (status && chat.state.turns.at(-1)?.outcome === "kept") noteUsage(status);
  if (!status) await conclude({ isUnasked: true });
  else if (chat.state.choices.isOneShot) await conclude({ keepsTurns: true });
}

export function send(order: Order): void {
  const prompt = chat.state.draft;
  begin("starting", async () => {
    const { turns } = chat.state;
    const turn: Turn = { prompt, answer: "", outcome: "running", waiting: "Starting the engine" };
    chat.set({ draft: "", turns: [...turns, turn] });
    const session = await sessionFor(order).catch((error: unknown) => {
      note("steps", "The engine did not start", "bad");
      note("log", messageOf(error), "bad");
      chat.set({ turns, draft: [prompt, chat.state.draft].filter(Boolean).join("\n") });
      void corpora.state.reload();
      throw error;
    });
    await answer(session, prompt);
  });
}

export function stop(): void {
  stopper.abort();
  if (chat.state.phase === "answering") cancel();
}

export async function endAndWipe(): Promise<void> {
  stop();
  await running;
  if (holdsContent(chat.state) && chat.state.phase === "idle") await (running = conclude({}));
  else if (chat.state.phase === "idle") chat.set(FORGOTTEN);
}

async function replaceFiles(files: File[]): Promise<void> {
  const old = chat.state.attachment;
  if (old && chat.state.session?.corpus_id === old.corpusId) await endSession();
  if (!files.length) return destroyAttachment();
  chat.set({ reading: { label: "Uploading", done: 0, total: 0 } });
  const { corpus, report } = await ingestFiles(
    files,
    { name: "Files attached to a chat" },
    (reading) => chat.set({ reading }),
    stopper.signal,
  );
  note(
    "steps",
    `Read ${count(report.files_ingested, "file")} into ${count(report.chunk_count, "passage")}`,
    "good",
  );
  await destroyAttachment().catch((error: unknown) => chat.set({ error: messageOf(error) }));
  await corpora.state.reload();
  chat.set({
    attachment: { corpusId: corpus.corpus_id, files, warnings: report.warnings },
    choices: { ...chat.state.choices, corpusId: "" },
  });
}

export function attach(added: File[]): void {
  if (chat.state.phase !== "idle")
    return chat.set({ error: "Attach files once this has finished." });
  const kept = chat.state.attachment?.files.filter(
    (old) => !added.some(({ name }) => name === old.name),
  );
  if (added.length) begin("attaching", () => replaceFiles([...(kept ?? []), ...added]));
}

export function removeFile(file: File): void {
  const others = chat.state.attachment?.files.filter((each) => each !== file) ?? [];
  begin("attaching", () => replaceFiles(others));
}

/** An empty id is no corpus. Either way the attached files go. */
export function chooseCorpus(corpusId: string): void {
  choose({ corpusId });
  if (chat.state.attachment) begin("attaching", () => replaceFiles([]));
}
