import { ShieldAlert, ShieldCheck, ShieldX } from "lucide-react";
import type { ReactNode } from "react";
import type { Report, Verdict } from "../api/types";
import { isDestroyed } from "../kept/lifecycle";
import { sentence, shortId, size } from "../lib/format";
import type { Tone } from "../ui/basics";

export const VERDICT_TONES: Record<Verdict, Tone> = {
  verified: "good",
  partial: "warn",
  failed: "bad",
};

const HEADLINES: Record<Verdict, string> = {
  verified: "Wiped, and verified",
  partial: "Only partly verified",
  failed: "The wipe failed its check",
};

export function worstOf(reports: Report[]): Report | undefined {
  const having = (verdict: Verdict) => reports.findLast((report) => report.verdict === verdict);
  return having("failed") ?? having("partial") ?? reports.at(-1);
}

function summaryOf(report: Report): string {
  const wiped = report.llama_runtime?.wiped;
  const zero =
    (wiped?.engine_bytes_read_back_zero ?? 0) +
    (wiped?.gpu?.bytes_read_back_zero ?? 0) +
    (report.retrieval?.helpers.bytes_wiped ?? 0);
  const stored = !report.history_stored
    ? "No content was stored."
    : isDestroyed(report.lifecycle)
      ? "The stored transcript was destroyed."
      : `The transcript is kept, encrypted, as session ${shortId(report.session_id)}.`;
  return zero ? `${size(zero)} of memory was zeroed and read back. ${stored}` : stored;
}

interface FindingProps {
  tone: Tone;
  title: string;
  children: ReactNode;
}

/** The outcome of a check, in a headline. */
export function Finding({ tone, title, children }: FindingProps) {
  const Icon = tone === "good" ? ShieldCheck : tone === "bad" ? ShieldX : ShieldAlert;
  return (
    <div className={`finding ${tone}`} role="status">
      <Icon />
      <div className="stack tight">
        <h2>{title}</h2>
        {children}
      </div>
    </div>
  );
}

export function VerdictCard({ report, children }: { report: Report; children?: ReactNode }) {
  return (
    <Finding tone={VERDICT_TONES[report.verdict]} title={HEADLINES[report.verdict]}>
      {report.verdict_reasons.map((reason) => (
        <p key={reason}>{sentence(reason)}</p>
      ))}
      <p>{summaryOf(report)}</p>
      {children}
    </Finding>
  );
}
