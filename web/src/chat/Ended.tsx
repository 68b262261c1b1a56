import { useState } from "react";
import type { Report } from "../api/types";
import { sentence } from "../lib/format";
import { ReportDialog } from "../report/ReportDialog";
import { VerdictCard, worstOf } from "../report/verdict";
import { Button, Failure, Notice } from "../ui/basics";
import { beginAfresh } from "./session";
import type { Ending } from "./state";

interface EndedProps {
  ending: Ending;
  reports: Report[];
  /** A one-shot answer is still on the page. */
  showsAnswer: boolean;
}

export function Ended({ ending, reports, showsAnswer }: EndedProps) {
  const [opened, setOpened] = useState<Report>();
  const worst = worstOf(reports);
  const files =
    ending.hadFiles && !ending.problems.length ? "The attached files were wiped too. " : "";
  const page = showsAnswer
    ? "This page has the answer until you clear it."
    : "This page has dropped its copy.";
  return (
    <div className="ended stack">
      {ending.reason && (
        <Notice tone="warn">{sentence(`The server ended this chat: ${ending.reason}`)}</Notice>
      )}
      {ending.problems.map((problem, i) => (
        <Failure key={i} error={`The wipe was not confirmed. ${sentence(problem)}`} />
      ))}
      {worst ? (
        <VerdictCard report={worst}>
          <small>
            {reports.length > 1 &&
              `The chat had ${reports.length} sessions, and none had a worse verdict. `}
            {files}
            {page}
          </small>
          <div className="row">
            {reports.map((report, i) => (
              <Button key={i} onClick={() => setOpened(report)}>
                {reports.length > 1 ? `Report ${i + 1}` : "Open the report"}
              </Button>
            ))}
            <Button kind="quiet" onClick={beginAfresh}>
              {showsAnswer ? "Clear" : "New chat"}
            </Button>
          </div>
        </VerdictCard>
      ) : (
        <Notice>
          {files}
          {page}
        </Notice>
      )}
      {opened && <ReportDialog report={opened} onClose={() => setOpened(undefined)} />}
    </div>
  );
}
