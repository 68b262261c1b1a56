import type { Lifecycle } from "../api/types";
import { date, words } from "../lib/format";
import { Badge } from "../ui/basics";
import type { Tone } from "../ui/basics";

export const KEEPING_TIMES: [minutes: number, name: string][] = [
  [60, "an hour"],
  [24 * 60, "a day"],
  [7 * 24 * 60, "a week"],
  [30 * 24 * 60, "30 days"],
];

const STATES: Record<string, [string, Tone]> = {
  active: ["in use", "good"],
  completed_retained: ["kept", "good"],
  ready: ["ready", "good"],
  abandoned_active: ["interrupted", "warn"],
  building: ["building", "warn"],
  cleanup_pending: ["being destroyed", "warn"],
  cleanup_succeeded: ["destroyed", "plain"],
};

export function StateBadge({ lifecycle }: { lifecycle: Lifecycle }) {
  const [name, tone] = STATES[lifecycle.state] ?? [words(lifecycle.state).toLowerCase(), "bad"];
  return <Badge tone={tone}>{name}</Badge>;
}

export function isDestroyed({ state }: Lifecycle): boolean {
  return state === "cleanup_succeeded";
}

/** Whether its content still opens. */
export function isUsable({ state, retention_deadline: deadline }: Lifecycle): boolean {
  return !/^(cleanup_|orphaned)/.test(state) && !(deadline && Date.parse(deadline) <= Date.now());
}

export function keptText(lifecycle: Lifecycle): string {
  const why = words(lifecycle.cleanup_reason ?? "").toLowerCase();
  if (lifecycle.cleanup_completed_at)
    return `Destroyed on ${date(lifecycle.cleanup_completed_at)} (${why})`;
  if (lifecycle.cleanup_requested_at) return `Its cleanup has begun (${why}), and is not finished`;
  if (lifecycle.retention_deadline) return `Until ${date(lifecycle.retention_deadline)}`;
  return lifecycle.retention_policy === "ephemeral_immediate"
    ? "While it is in use"
    : "Until it is cleaned up";
}
