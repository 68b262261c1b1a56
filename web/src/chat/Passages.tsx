import { FileText } from "lucide-react";
import type { Passage } from "../api/types";
import { fileName, visible } from "../lib/format";
import { Facts } from "../ui/basics";
import { Dialog } from "../ui/Dialog";

export function sourceOf(passage: Passage): string {
  const page = passage.page_number === null ? "" : `, page ${passage.page_number}`;
  return fileName(passage.source_path) + page;
}

export function Sources(props: { sources: Passage[]; onOpen: (index: number) => void }) {
  return (
    <div className="row" role="group" aria-label="Sources">
      {props.sources.map((passage, i) => (
        <button key={i} type="button" className="chip" onClick={() => props.onOpen(i)}>
          <b>{i + 1}</b>
          <FileText />
          <span>{sourceOf(passage)}</span>
        </button>
      ))}
    </div>
  );
}

export function PassageDialog({ passage, onClose }: { passage: Passage; onClose: () => void }) {
  const match =
    passage.relevant === false
      ? "None: it was shown for want of a better one"
      : `Score ${passage.score.toFixed(2)}`;
  return (
    <Dialog title={sourceOf(passage)} onClose={onClose}>
      <blockquote className="passage">{passage.text}</blockquote>
      <Facts rows={{ File: <code>{visible(passage.source_path)}</code>, Match: match }} />
    </Dialog>
  );
}
