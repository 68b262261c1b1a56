/** What the user can do in a conversation. One thing runs at a time. */
import { messageOf } from "../api/http";
import { ingestFiles } from "../corpora/ingest";
import { count } from "../lib/format";
import { corpora } from "../lib/load";
import { answer } from "./answer";
import type { Order } from "./plan";
import { beginAfresh, conclude, destroyAttachment, endSession, sessionFor } from "./session";
import { chat, choose, FORGOTTEN, holdsContent, note } from "./state";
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
    const status = await answer(session, prompt, stopper.signal);
    if (!status) await conclude({ isUnasked: true });
    else if (chat.state.choices.isOneShot) await conclude({ keepsTurns: true });
  });
}

export function stop(): void {
  stopper.abort();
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
