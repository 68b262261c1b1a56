/** The replies of docs/openapi.yaml that several views use. */

export type Mode = "secure" | "standard";
export type Verdict = "verified" | "partial" | "failed";

export interface Validity {
  selectable: boolean;
  validation_status: "ready" | "missing" | "invalid" | "unavailable";
  validation_message: string | null;
}

export interface Model extends Validity {
  id: string;
  name: string;
  description: string | null;
  model_path: string;
  max_tokens: number;
  gpu_layers: number;
  ctx: number;
  temperature: number;
  chat_template: string;
  chat_context_token_budget: number;
  chat_context_turn_limit: number;
  default_selected: boolean;
  architecture?: string;
  quantization?: string;
  size_bytes?: number;
  context_length?: number;
  embedder?: boolean;
}

export interface Models {
  default_model_id: string | null;
  runtime: Validity;
  models: Model[];
}

export interface Config {
  path: string;
  found: boolean;
  problem: string | null;
  state_folder: string;
  default_mode: Mode;
  max_engines: number;
  chat_idle_seconds: number;
}

export interface Lifecycle {
  state: string;
  retention_policy: "ephemeral_immediate" | "retain_until_manual_cleanup" | "retain_for_duration";
  retention_deadline: string | null;
  cleanup_requested_at: string | null;
  cleanup_completed_at: string | null;
  cleanup_reason: string | null;
  state_note: string | null;
}

/** The paths are those of something in the vault. */
export interface Stored {
  lifecycle: Lifecycle;
  workspace?: string;
  report_path?: string;
}

export interface Session extends Stored {
  session_id: string;
  started_at: string;
  model_id: string;
  model_name: string;
  corpus_ids?: string[];
}

export interface Transcript {
  system: string;
  turns: { user: string; assistant: string }[];
}

export interface Corpus extends Stored {
  corpus_id: string;
  name: string | null;
  created_at: string;
  persistent: boolean;
  source_count: number;
  chunk_count: number;
  embedding_model: string | null;
}

export interface Erasure {
  verdict: Verdict | null;
  method: string;
  remains: string;
  files_removed: number;
  bytes_overwritten: number;
}

export interface CorpusReport {
  corpus_id: string;
  files_discovered: number;
  files_ingested: number;
  pdf_pages_seen: number;
  pdf_pages_ocrd: number;
  chunk_count: number;
  size_bytes?: number;
  warnings: string[];
  verdict?: Verdict;
  verdict_reasons?: string[];
  helpers?: { workers: number; workers_read_back_zero: number; bytes_wiped: number };
  residual_risk: string;
  erasure?: Erasure;
}

export interface Ingested {
  corpus: Corpus;
  report: CorpusReport;
}

export interface Passage {
  chunk_id: string;
  source_path: string;
  page_number: number | null;
  score: number;
  relevant?: boolean;
  text: string;
}

export interface Usage {
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  prompt_us: number;
  generation_us: number;
}

export interface Chat {
  session_id: string;
  security_mode: Mode;
  persistent: boolean;
  model_name: string;
  corpus_id: string | null;
  resolved_template: string;
  context_window: number;
  history_policy: string;
  last_turn: Usage;
}

export interface Operation {
  operation: string;
  status: string;
  details: string;
}

export interface ScanPhase {
  phase: string;
  process: string;
  status: string;
  bytes_scanned?: number;
  patterns?: { pattern_kind: string; matches_found: number }[];
}

/** That of a session which is still running, or whose process died, has only the first keys. */
export interface Report {
  session_id: string;
  verdict: Verdict;
  verdict_reasons: string[];
  started_at: string;
  security_mode: string;
  model_id: string;
  history_stored: boolean;
  residual_risk: string;
  lifecycle: Lifecycle;
  erasure?: Erasure;
  cleanup?: {
    sanitization_operations?: Operation[];
    artifacts_detected?: { path: string; size_bytes: number }[];
    artifact_count?: number;
  };
  session_profile?: { turn_count: number; runtime_duration_ms: number; usage: Usage };
  retrieval?: { helpers: { bytes_wiped: number } } | null;
  llama_runtime?: {
    ending?: string;
    backend?: string;
    kernels?: string;
    wiped?: {
      engine_bytes?: number;
      engine_bytes_read_back_zero?: number;
      kv_bytes?: number;
      gpu?: { bytes: number; bytes_read_back_zero: number };
    };
    confinement?: { landlock_version: number; seccomp: boolean; swap: string };
  };
  process_scan?: { phases: ScanPhase[] };
  memory_validation?: { gate?: string; validated_at?: string; reason?: string };
  ledger?: { seq: number; hash: string } | null;
}

export type ChatEvent =
  | { type: "runtime" | "stderr" | "error"; message: string }
  | { type: "model" | "reasoning"; text: string }
  | { type: "progress"; tokens_read: number; tokens: number }
  | { type: "sources"; sources: Passage[]; source_notes: string[] }
  | ({ type: "audit" } & Operation)
  | { type: "complete"; success: boolean };
