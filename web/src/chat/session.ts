/** Starting and ending the sessions of a conversation. */
import { ApiError, get, hasStatus, messageOf, post } from "../api/http";
import type { Chat, Report, Session, Transcript } from "../api/types";
import { count, duration, number, shortId } from "../lib/format";
import { corpora } from "../lib/load";
import { VERDICT_TONES } from "../report/verdict";
import type { Order } from "./plan";
import { audit, chat, choose, FORGOTTEN, NO_EVIDENCE, note, turnsOf } from "./state";

let startedWith = "";

/** The live session as it is now; null if the server has ended it. */
export async function statusOf(session: Chat): Promise<Chat | null> {
  return get<Chat>(`/api/chat/${session.session_id}/status`).catch((error: unknown) =>
    hasStatus(error, 404) ? null : session,
  );
}

/** The report follows the wipe, which may still be going on. */
async function awaitReport(id: string): Promise<Report> {
  for (let tries = 50; ; tries--) {
    const report = await get<Report>(`/api/reports/${id}`).catch((error: unknown) => {
      if (!tries || !hasStatus(error, 404)) throw error;
    });
    if (report && (!tries || report.lifecycle.state !== "active")) return report;
    await new Promise((resolve) => setTimeout(resolve, 200));
  }
}

function keep(report: Report): void {
  audit(...(report.cleanup?.sanitization_operations ?? []));
  if (report.llama_runtime?.ending) note("log", `the engine ${report.llama_runtime.ending}`);
  note("steps", `Verdict: ${report.verdict}`, VERDICT_TONES[report.verdict]);
  chat.set({ reports: [...chat.state.reports, report] });
}

/** Ends and wipes the live session, if there is one. The page keeps the turns. */
export async function endSession(): Promise<void> {
  const { session } = chat.state;
  if (!session) return;
  const id = session.session_id;
  note("steps", "Wiping the engine, and reading its memory back");
  try {
    keep((await post<{ report: Report }>(`/api/chat/${id}/end`)).report);
  } catch (error) {
    const sent = error instanceof ApiError && (error.body as { report?: Report } | null)?.report;
    if (hasStatus(error, 404)) keep(await awaitReport(id));
    else if (sent) keep(sent);
    if (!hasStatus(error, 404)) throw error;
  } finally {
    startedWith = "";
    chat.set({ session: null, resumeId: session.persistent ? id : null });
  }
}

/** A session has one model and one corpus. When either changes it is wiped, and a new one is told
 * the turns so far. */
export async function sessionFor(order: Order): Promise<Chat> {
  if (chat.state.session && startedWith === JSON.stringify(order)) return chat.state.session;
  await endSession();
  const { resumeId, turns, choices } = chat.state;
  const history = turns
    .filter((turn) => turn.outcome === "kept")
    .map((turn) => ({ user: turn.prompt, assistant: turn.answer }));
  const minutes = order.persistent && choices.retainMinutes ? choices.retainMinutes : undefined;
  const past = resumeId ? { resume: resumeId } : { history, retain_for_minutes: minutes };
  const began = performance.now();
  note("steps", "Starting a confined engine");
  const session = await post<Chat>("/api/chat/start", { ...order, ...past });
  startedWith = JSON.stringify(order);
  chat.set({ session });
  note(
    "steps",
    `Session ${shortId(session.session_id)} is open, in ${session.security_mode} mode`,
    "good",
  );
  note(
    "log",
    `${session.model_name} was ready in ${duration(performance.now() - began)}: ` +
      `${session.resolved_template} template, a window of ${number(session.context_window)} tokens`,
  );
  return session;
}

export async function destroyAttachment(): Promise<void> {
  const { attachment } = chat.state;
  if (!attachment) return;
  // After a restart the server no longer knows it, and has wiped it.
  await post(`/api/corpora/${attachment.corpusId}/cleanup`).catch((error: unknown) => {
    if (!hasStatus(error, 404)) throw error;
  });
  chat.set({ attachment: null });
  const details = `${count(attachment.files.length, "attached file")} wiped from the server's memory`;
  audit({ operation: "corpus_cleanup", status: "successful", details });
  await corpora.state.reload();
}

/** Ends everything that the conversation holds on the server, and has the page forget it. */
export async function conclude(how: { isUnasked?: boolean; keepsTurns?: boolean }): Promise<void> {
  const { turns, attachment } = chat.state;
  const problems: string[] = [];
  chat.set({ phase: "ending" });
  for (const step of [endSession, destroyAttachment])
    await step().catch((error: unknown) => problems.push(messageOf(error)));
  problems.forEach((problem) => note("steps", problem, "bad"));
  const reason = how.isUnasked ? chat.state.reports.at(-1)?.lifecycle.state_note : undefined;
  chat.set({
    ...FORGOTTEN,
    ...(how.keepsTurns && { turns, draft: chat.state.draft, system: chat.state.system }),
    phase: "idle",
    ending: { reason: reason ?? undefined, problems, hadFiles: attachment !== null },
  });
}

/** Puts away what an ended conversation left on the page. */
export function beginAfresh(): void {
  if (chat.state.ending) chat.set({ ...NO_EVIDENCE, turns: [] });
}

/** Shows a retained session in the chat. Its engine starts with the next message. */
export function resume(session: Session, transcript: Transcript): void {
  const turns = turnsOf(transcript);
  chat.set({ ...FORGOTTEN, ...NO_EVIDENCE, turns, resumeId: session.session_id });
  choose({
    modelId: session.model_id,
    corpusId: session.corpus_ids?.at(-1) ?? "",
    mode: "standard",
    persistent: true,
    isOneShot: false,
  });
}
