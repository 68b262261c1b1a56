import type { Report } from "../api/types";
import { keptText } from "../kept/lifecycle";
import { count, date, duration, number, shortId, size, words } from "../lib/format";
import { useLoad } from "../lib/load";
import { Await, Facts, More, RawJson, Section } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { Operations } from "./Operations";
import { Receipt } from "./Receipt";
import { Scans } from "./Scans";
import { VerdictCard } from "./verdict";

function deletedText({ llama_runtime, erasure }: Report): string {
  const {
    engine_bytes,
    engine_bytes_read_back_zero = 0,
    kv_bytes = 0,
    gpu,
  } = llama_runtime?.wiped ?? {};
  return [
    engine_bytes
      ? `The engine's ${size(engine_bytes)}, with its KV cache of ${size(kv_bytes)}; ` +
        `${engine_bytes_read_back_zero === engine_bytes ? "all" : size(engine_bytes_read_back_zero)} of it read back as zero.`
      : "No wipe of an engine was measured.",
    gpu?.bytes &&
      `${size(gpu.bytes)} of GPU memory, of which ${size(gpu.bytes_read_back_zero)} read back as zero.`,
    erasure?.verdict && `The stored transcript (${erasure.verdict}). ${erasure.method}`,
  ]
    .filter(Boolean)
    .join(" ");
}

function Account({ report }: { report: Report }) {
  const { history_stored, ledger, lifecycle, erasure, cleanup } = report;
  const record = ledger
    ? ` The ledger has this report as record ${ledger.seq}, without content.`
    : "";
  const operations = cleanup?.sanitization_operations;
  return (
    <Facts
      rows={{
        Stored:
          (history_stored ? "The transcript, encrypted." : "No prompt and no answer.") + record,
        Kept: history_stored ? `${keptText(lifecycle)}.` : "Nothing of the conversation.",
        Deleted: deletedText(report),
        Done: !!operations?.length && <Operations list={operations} />,
        "Remaining risk": report.residual_risk,
        "Beyond a cleanup": erasure?.remains,
      }}
    />
  );
}

function Particulars({ report }: { report: Report }) {
  const { session_profile: profile, llama_runtime: runtime, memory_validation: trial } = report;
  const walls = runtime?.confinement;
  const files = report.cleanup?.artifacts_detected ?? [];
  return (
    <Facts
      rows={{
        Model: [report.model_id, runtime?.backend].filter(Boolean).join(", on "),
        Use:
          profile &&
          `${count(profile.turn_count, "turn")} in ${duration(profile.runtime_duration_ms)}: ` +
            `${number(profile.usage.input_tokens)} tokens in, ${number(profile.usage.output_tokens)} out`,
        Confinement:
          walls?.landlock_version !== undefined &&
          `Landlock ${walls.landlock_version}, ${walls.seccomp ? "" : "no "}seccomp, ${words(walls.swap).toLowerCase()}`,
        Validation: trial?.gate
          ? `Gate ${trial.gate} on ${date(trial.validated_at)}`
          : trial?.reason,
        "Files that changed":
          files.length > 0 &&
          files.map((file) => (
            <div key={file.path}>
              <code>{file.path}</code>
            </div>
          )),
      }}
    />
  );
}

function ReportBody({ report }: { report: Report }) {
  const phases = report.process_scan?.phases ?? [];
  return (
    <div className="stack loose">
      <VerdictCard report={report} />
      <Account report={report} />
      {phases.length > 0 && (
        <Section title="Memory scans">
          <Scans phases={phases} />
        </Section>
      )}
      {(report.ledger ?? report.erasure?.verdict) && (
        <Receipt id={report.session_id}>
          <Facts
            rows={{
              Session: <code>{report.session_id}</code>,
              Started: `${date(report.started_at)}, in ${report.security_mode} mode`,
              "Chain hash": report.ledger && <code>{report.ledger.hash}</code>,
            }}
          />
        </Receipt>
      )}
      <div>
        <More title="Model, use and confinement">
          <Particulars report={report} />
        </More>
        <RawJson value={report} />
      </div>
    </div>
  );
}

export function ReportDialog({ report, onClose }: { report: Report; onClose: () => void }) {
  return (
    <Dialog isWide title={`Privacy report ${shortId(report.session_id)}`} onClose={onClose}>
      <ReportBody report={report} />
    </Dialog>
  );
}

export function FetchedReportDialog({ id, onClose }: { id: string; onClose: () => void }) {
  const loaded = useLoad<Report>(`/api/reports/${id}`);
  return (
    <Dialog isWide title={`Privacy report ${shortId(id)}`} onClose={onClose}>
      <Await from={loaded}>{(report) => <ReportBody report={report} />}</Await>
    </Dialog>
  );
}
