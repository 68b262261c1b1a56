import { memo, useMemo, useState } from "react";
import { count, date, number, sentence } from "../lib/format";
import { Notice, RawJson, Section } from "../ui/basics";
import { List } from "../ui/List";
import { eventsOf } from "./call";
import type { Call } from "./call";
import { Composition } from "./Composition";
import { Difference } from "./Difference";
import { Health } from "./Health";

function Cache({ call: { cache_miss: miss, health, usage } }: { call: Call }) {
  if (miss)
    return (
      <Notice tone="warn">
        <strong>Why the cache missed.</strong> {sentence(miss.text)}
      </Notice>
    );
  if (health.cold_start)
    return <Notice>The cache was empty, as it is when a session starts.</Notice>;
  const cached = usage?.cached_tokens;
  return (
    typeof cached === "number" && <Notice>{count(cached, "token")} came from the cache.</Notice>
  );
}

const Events = memo(function Events({
  calls,
  onSelect,
}: {
  calls: Call[];
  onSelect: (index: number) => void;
}) {
  const events = useMemo(
    () => calls.flatMap((call, turn) => eventsOf(call).map((text) => ({ turn, text }))),
    [calls],
  );
  const row = (i: number) => (
    <div className="line">
      <code className="muted">Turn {(events[i]?.turn ?? 0) + 1}</code>
      <span className="grows">{events[i]?.text}</span>
    </div>
  );
  return (
    <Section title="Events">
      {events.length ? (
        <div className="boxed">
          <List
            label="Events"
            count={events.length}
            rowHeight={36}
            row={row}
            onOpen={(i) => onSelect(events[i]?.turn ?? 0)}
          />
        </div>
      ) : (
        <small>None: no prompt or tool set changed, and nothing was cut or reset.</small>
      )}
    </Section>
  );
});

export function Timeline({ calls }: { calls: Call[] }) {
  const [chosen, setChosen] = useState<number>();
  const selected = chosen ?? calls.length - 1;
  const call = calls[selected];
  if (!call) return <small>It has made no model call yet.</small>;
  const { total_tokens: tokens, token_source: source } = call.composition;
  const window = call.context_window ? ` of ${number(call.context_window)}` : "";
  return (
    <>
      <Section title="Context by turn">
        <Composition calls={calls} selected={selected} onSelect={setChosen} />
      </Section>
      <Section
        title={`Turn ${number(selected + 1)} of ${number(calls.length)}`}
        actions={
          <small>
            {number(tokens ?? 0)}
            {window} tokens ({source}) · {date(call.time)}
          </small>
        }
      >
        <Health call={call} />
        <Cache call={call} />
        {eventsOf(call).map((text, i) => (
          <Notice key={i} tone="warn">
            {sentence(text)}
          </Notice>
        ))}
      </Section>
      <Events calls={calls} onSelect={setChosen} />
      <Difference calls={calls} selected={selected} />
      <RawJson value={call} />
    </>
  );
}
