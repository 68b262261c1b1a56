import { memo, useState } from "react";
import type { Usage } from "../api/types";
import { count, number, sentence } from "../lib/format";
import { CopyButton } from "../markdown/Code";
import { Prose } from "../markdown/Prose";
import { Button, Failure, More } from "../ui/basics";
import { PassageDialog, Sources } from "./Passages";
import type { Turn } from "./state";

const SHOWN_AT_ONCE = 30;

function speedOf({ output_tokens, generation_us }: Usage): string {
  const rate = output_tokens > 1 && generation_us ? ((output_tokens - 1) * 1e6) / generation_us : 0;
  return count(output_tokens, "token") + (rate ? ` · ${number(Math.round(rate))} a second` : "");
}

const Exchange = memo(function Exchange({ turn }: { turn: Turn }) {
  const [cited, setCited] = useState(-1);
  const passage = turn.sources?.[cited];
  return (
    <article className="turn" aria-busy={turn.outcome === "running"}>
      <p className="prompt" dir="auto">
        {turn.prompt}
      </p>
      <div className="answer stack">
        {turn.reasoning && (
          <More title="Reasoning">
            <p className="as-typed muted">{turn.reasoning}</p>
          </More>
        )}
        {turn.waiting && <p className="waiting">{turn.waiting}</p>}
        {turn.answer && (
          <Prose text={turn.answer} sources={turn.sources?.length} onCitation={setCited} />
        )}
        {!!turn.sources?.length && <Sources sources={turn.sources} onOpen={setCited} />}
        {turn.notes?.map((text, i) => (
          <small key={i}>{sentence(text)}</small>
        ))}
        {turn.outcome === "stopped" && (
          <small>Stopped. The model will not see this turn again.</small>
        )}
        {turn.outcome === "failed" && <Failure error={turn.error} />}
        {turn.outcome === "kept" && (
          <div className="row turn-foot">
            <CopyButton text={turn.answer} label="Copy the answer" />
            {turn.usage && <small>{speedOf(turn.usage)}</small>}
          </div>
        )}
      </div>
      {passage && <PassageDialog passage={passage} onClose={() => setCited(-1)} />}
    </article>
  );
});

/** A long conversation opens at its end. */
export function Turns({ turns }: { turns: Turn[] }) {
  const [hidden, setHidden] = useState(Math.max(0, turns.length - SHOWN_AT_ONCE));
  return (
    <div className="turns">
      {hidden > 0 && (
        <Button kind="quiet" onClick={() => setHidden(Math.max(0, hidden - 2 * SHOWN_AT_ONCE))}>
          Show earlier turns ({number(hidden)})
        </Button>
      )}
      {turns.slice(hidden).map((turn, i) => (
        <Exchange key={hidden + i} turn={turn} />
      ))}
    </div>
  );
}
