/** The one conversation of this page. It lasts while other views are open. */
import type { Step } from "../api/http";
import type { Chat, Mode, Operation, Passage, Report, Transcript, Usage } from "../api/types";
import { Store } from "../lib/store";
import type { Tone } from "../ui/basics";

export interface Choices {
  /** Empty for the default. */
  modelId: string;
  corpusId: string;
  mode: Mode | "";
  persistent: boolean;
  /** 0 for as long as it is not cleaned up. */
  retainMinutes: number;
  isOneShot: boolean;
  isManual: boolean;
  template: string;
  /** As typed; empty for the model's own. */
  budget: string;
  turnLimit: string;
}

export interface Turn {
  prompt: string;
  answer: string;
  reasoning?: string;
  sources?: Passage[];
  notes?: string[];
  usage?: Usage;
  /** What is happening, until the first word comes. */
  waiting?: string;
  outcome: "running" | "kept" | "stopped" | "failed";
  error?: string;
}

export function turnsOf({ turns }: Transcript): Turn[] {
  return turns.map(({ user, assistant }) => ({ prompt: user, answer: assistant, outcome: "kept" }));
}

/** Files that were dropped, as a corpus in the server's memory that ends with the conversation. */
export interface Attachment {
  corpusId: string;
  files: File[];
  warnings: string[];
}

export interface Entry {
  time: number;
  text: string;
  tone: Tone;
}

export interface Ending {
  /** Why it ended, if the user did not ask. */
  reason?: string;
  problems: string[];
  hadFiles: boolean;
}

export interface ChatState {
  choices: Choices;
  draft: string;
  /** Empty for the usual system prompt. */
  system: string;
  turns: Turn[];
  attachment: Attachment | null;
  reading: Step | null;
  phase: "idle" | "starting" | "answering" | "attaching" | "ending";
  session: Chat | null;
  /** The retained session that the next start goes on with. */
  resumeId: string | null;
  /** A conversation whose model or files changed has had several sessions. */
  reports: Report[];
  ending: Ending | null;
  error: string | null;
  steps: Entry[];
  operations: Operation[];
  log: Entry[];
}

/** What the page forgets when a conversation ends. */
export const FORGOTTEN = {
  draft: "",
  system: "",
  turns: [],
  attachment: null,
  session: null,
  resumeId: null,
  error: null,
} satisfies Partial<ChatState>;

/** What stays of an ended conversation, until the next begins. */
export const NO_EVIDENCE = {
  reports: [],
  ending: null,
  steps: [],
  operations: [],
  log: [],
} satisfies Partial<ChatState>;

export const chat = new Store<ChatState>({
  ...FORGOTTEN,
  ...NO_EVIDENCE,
  phase: "idle",
  reading: null,
  choices: {
    modelId: "",
    corpusId: "",
    mode: "",
    persistent: false,
    retainMinutes: 0,
    isOneShot: false,
    isManual: false,
    template: "auto",
    budget: "",
    turnLimit: "",
  },
});

export function choose(change: Partial<Choices>): void {
  chat.set({ choices: { ...chat.state.choices, ...change }, error: null });
}

/** Whether a conversation has begun and not yet ended. */
export function isUnderWay(state: ChatState): boolean {
  return state.session !== null || (state.turns.length > 0 && !state.ending);
}

/** Whether there is anything for "End and wipe" to do. */
export function holdsContent(state: ChatState): boolean {
  return isUnderWay(state) || state.attachment !== null;
}

const LONGEST_RECORD = 500;

/** Neither of these is given content. */
export function note(where: "steps" | "log", text: string, tone: Tone = "plain"): void {
  const entries = [...chat.state[where].slice(-LONGEST_RECORD), { time: Date.now(), text, tone }];
  chat.set({ [where]: entries });
}

export function audit(...operations: Operation[]): void {
  chat.set({ operations: [...chat.state.operations.slice(-LONGEST_RECORD), ...operations] });
}
