import { words } from "../lib/format";
import type { Tone } from "../ui/basics";

export type Figure = "pressure" | "cache_hit" | "drift" | "repetition";
export type Part = "system_tokens" | "tool_tokens" | "message_tokens" | "image_tokens";

export interface Conversation {
  session: string;
  provider: string;
  model: string | null;
  calls: number;
  last_time: string;
  last_pressure: number | null;
}

/** A model call, as docs/context.md describes it. */
export interface Call {
  snapshot_id: string;
  time: string;
  context_window: number | null;
  composition: Record<Part | "total_tokens", number | null> & { token_source: string };
  health: Record<Figure, number | null> & {
    events: string[] | null;
    cold_start: boolean | null;
    truncation: boolean | null;
  };
  bands: Record<Figure, string | null>;
  status: string | null;
  usage: Record<"input_tokens" | "cached_tokens" | "output_tokens", number | null> | null;
  findings: { kind: string; text: string }[];
  cache_miss: { block_index: number; role: string; tokens: number | null; text: string } | null;
}

export const PARTS: Record<Part, string> = {
  system_tokens: "System",
  tool_tokens: "Tools",
  message_tokens: "Messages",
  image_tokens: "Images",
};

export function toneOfBand(band: string | null): Tone {
  return band === null
    ? "plain"
    : band === "healthy"
      ? "good"
      : band === "warning"
        ? "warn"
        : "bad";
}

/** What is worth a look in a call, in words. */
export function eventsOf(call: Call): string[] {
  return [
    ...(call.health.events ?? []).map(words),
    ...(call.health.truncation && !call.findings.length ? ["Truncated"] : []),
    ...(call.status === "ok" ? [] : [words(call.status ?? "unanswered")]),
    ...call.findings.map((finding) => finding.text),
  ];
}
