/** Keeps the page and the server of one mind about whether a conversation is alive. */
import { postLast } from "../api/http";
import { config, corpora } from "../lib/load";
import { conclude, statusOf } from "./session";
import { chat, FORGOTTEN, holdsContent } from "./state";

const CHECK_MS = 2000;

/** The server ends a chat that is idle, or whose corpus is destroyed. The page then forgets too. */
async function check(): Promise<void> {
  const { session, phase, choices, attachment } = chat.state;
  if (phase !== "idle") return;
  if (!document.hidden && (choices.corpusId || attachment)) await corpora.state.reload();
  if (!session || (await statusOf(session))) return;
  if (chat.state.session === session && chat.state.phase === "idle")
    await conclude({ isUnasked: true });
}

function leave(): void {
  const { session, attachment } = chat.state;
  if (session) postLast(`/api/chat/${session.session_id}/end`);
  if (attachment) postLast(`/api/corpora/${attachment.corpusId}/cleanup`);
  chat.set(FORGOTTEN);
}

export function watchOverChat(): void {
  const again = (): void => void setTimeout(() => void check().finally(again), CHECK_MS);
  again();
  addEventListener("focus", () => void config.state.reload());
  addEventListener("beforeunload", (event) => holdsContent(chat.state) && event.preventDefault());
  addEventListener("pagehide", leave);
}
