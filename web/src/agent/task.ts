import type { Stored } from "../api/types";
import type { Tone } from "../ui/basics";

export interface TaskRow extends Stored {
  task_id: string;
  started_at: string;
  model_id: string;
  kind: "run" | "inspect";
  outcome: string | null;
}

export interface Message {
  role: string;
  content: string;
}

export interface TaskEvent {
  event: string;
  time: string;
  seq: number;
  turn: number;
  text: string;
  detail?: string | null;
  decision?: "allow" | "ask" | "deny";
  ok?: boolean;
  /** A model call starts with this many messages of the call before, and goes on with its own. */
  kept?: number;
  messages?: Message[];
  reply?: string;
}

export interface Task {
  task: string;
  workspace: string;
  model: string;
  events: TaskEvent[];
}

export function toneOf({ decision, ok }: TaskEvent): Tone {
  if (decision) return ({ allow: "good", ask: "warn", deny: "bad" } as const)[decision];
  return ok === undefined ? "plain" : ok ? "good" : "bad";
}

/** All that the model saw at the call which is event number `index`. */
export function seenAt(events: TaskEvent[], index: number): Message[] {
  const seen: Message[] = [];
  for (const { event, kept = 0, messages = [] } of events.slice(0, index + 1))
    if (event === "model_call") seen.splice(kept, Infinity, ...messages);
  return seen;
}
