import { X } from "lucide-react";
import { memo } from "react";
import { clock, shortId } from "../lib/format";
import { go } from "../lib/navigation";
import { useStore } from "../lib/store";
import { Operations } from "../report/Operations";
import { Button, Section } from "../ui/basics";
import { chat } from "./state";
import type { Entry } from "./state";

function Entries({ entries, kind, none }: { entries: Entry[]; kind: string; none: string }) {
  if (!entries.length) return <small>{none}</small>;
  return (
    <ol className={kind}>
      {entries.map((entry, i) => (
        <li key={i} className={entry.tone}>
          <span>{entry.text}</span>
          <time>{clock(entry.time)}</time>
        </li>
      ))}
    </ol>
  );
}

export const LifeCycle = memo(function LifeCycle({ onClose }: { onClose: () => void }) {
  const steps = useStore(chat, (state) => state.steps);
  const operations = useStore(chat, (state) => state.operations);
  const log = useStore(chat, (state) => state.log);
  const id = useStore(chat, (state) => (state.session ?? state.reports.at(-1))?.session_id);
  return (
    <aside className="life-cycle stack loose" aria-label="Life cycle" tabIndex={0}>
      <Section
        title="Steps"
        actions={
          <Button
            kind="quiet"
            className="small"
            icon={X}
            label="Close the life cycle"
            onClick={onClose}
          />
        }
      >
        <Entries
          kind="steps"
          entries={steps}
          none="No session yet. One starts with your first message."
        />
      </Section>
      <Section title="Audit operations">
        {operations.length ? (
          <Operations list={operations} />
        ) : (
          <small>
            None yet. Dropped turns, cut answers and each step of the wipe are listed here.
          </small>
        )}
      </Section>
      <Section title="Runtime log">
        <Entries kind="log" entries={log} none="Empty." />
      </Section>
      {id && (
        <Section title={`Session ${shortId(id)}`}>
          <div className="row">
            <Button onClick={() => go("inspector", id)}>Its context</Button>
            <Button onClick={() => go("ledger", id)}>Its records</Button>
          </div>
        </Section>
      )}
    </aside>
  );
});
