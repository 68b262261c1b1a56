import { count, words } from "../lib/format";

export interface LedgerRecord {
  seq: number;
  type: string;
  time_ms?: number;
  chain_hash?: string;
  prev_hash?: string;
  session?: string;
  corpus?: string;
  task?: string;
  recording?: string;
  security_mode?: string;
  model?: string;
  model_id?: string;
  composition?: { total_tokens?: number | null };
  usage?: { output_tokens?: number | null } | null;
  report?: { verdict?: string };
  [key: string]: unknown;
}

export const TYPE_NAMES: Record<string, string> = {
  session_started: "Session started",
  snapshot: "Model call",
  observation: "Model reply",
  session_event: "Session event",
  session_ended: "Session ended",
  corpus_event: "Corpus work",
  lifecycle: "Change of state",
  deletion: "Deletion",
  validation: "Validation",
  gap: "Gap in the records",
  agent_action: "Agent proposal",
  agent_decision: "Agent decision",
  agent_approval: "Agent approval",
  agent_export: "Agent export",
};

export function typeName(record: LedgerRecord): string {
  return TYPE_NAMES[record.type] ?? words(record.type);
}

export function subjectOf(record: LedgerRecord): string | undefined {
  return record.session ?? record.corpus ?? record.task ?? record.recording;
}

const STATES = [
  "event",
  "status",
  "operation",
  "state",
  "cleanup_reason",
  "gate",
  "action",
  "decision",
];

export function detailsOf(record: LedgerRecord): string {
  const tokens = (n: number | null | undefined, way: string) =>
    typeof n === "number" && `${count(n, "token")} ${way}`;
  const state = (value: unknown) => typeof value === "string" && value.replaceAll("_", " ");
  return [
    record.security_mode,
    record.model ?? record.model_id,
    tokens(record.composition?.total_tokens, "in"),
    ...STATES.map((key) => state(record[key])),
    tokens(record.usage?.output_tokens, "out"),
    record.report?.verdict,
  ]
    .filter((part) => typeof part === "string")
    .join(", ");
}
