export interface Stage {
  stage: string;
  runs: number;
  runs_with_residue: number;
  text_matches: number;
  token_matches: number;
  bytes_not_zero: number;
}

export interface Scorecard {
  validated_at: string;
  model_id: string;
  gate: "passed" | "failed";
  gate_reasons: string[];
  recommendation: string;
  stages: Stage[];
}

export interface Trials {
  model_id: string;
  problem: string | null;
  /** Oldest first. */
  scorecards: Scorecard[];
  history: { runs: number; gates_failed: number; trend: string } | null;
}

export const STAGE_NAMES: Record<string, string> = {
  none: "Nothing done (the control)",
  free_only: "Freed, not zeroed",
  restart_and_churn: "Restarted and churned",
  kv_clear: "KV cache cleared",
  full_wipe: "tacet's full wipe",
  gpu_clear: "GPU memory cleared",
};

export function copiesOf(stage: Stage): number {
  return stage.text_matches + stage.token_matches;
}

/** Whether tacet relies on the stage. The others are there to compare with. */
export function isRelied(stage: Stage): boolean {
  return stage.stage === "full_wipe" || stage.stage === "gpu_clear";
}
