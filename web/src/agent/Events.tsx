import { useState } from "react";
import { clock, count, date, visible, words } from "../lib/format";
import { Badge, Facts, More, Plain, RawJson } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { List } from "../ui/List";
import { seenAt, toneOf } from "./task";
import type { TaskEvent } from "./task";

function Seen({ events, index }: { events: TaskEvent[]; index: number }) {
  const messages = seenAt(events, index);
  return (
    <More title={`What the model saw: ${count(messages.length, "message")}`}>
      {messages.map(({ role, content }, i) => (
        <div key={i} className="stack tight">
          <small>{role}</small>
          <Plain>{visible(content)}</Plain>
        </div>
      ))}
    </More>
  );
}

function EventDialog({
  events,
  index,
  onClose,
}: {
  events: TaskEvent[];
  index: number;
  onClose: () => void;
}) {
  const event = events[index];
  if (!event) return null;
  return (
    <Dialog
      isWide
      title={words(event.event) + (event.turn ? `, turn ${event.turn}` : "")}
      onClose={onClose}
    >
      <p>{visible(event.text)}</p>
      {event.detail && <Plain>{visible(event.detail)}</Plain>}
      <Facts
        rows={{
          Reply: event.reply && <Plain>{visible(event.reply)}</Plain>,
          Time: date(event.time),
          Ledger: event.seq > 0 && `Record ${event.seq}`,
        }}
      />
      <div>
        {event.event === "model_call" && <Seen events={events} index={index} />}
        <RawJson value={event} />
      </div>
    </Dialog>
  );
}

export function Events({ events }: { events: TaskEvent[] }) {
  const [opened, setOpened] = useState<number>();
  const row = (i: number) => {
    const event = events[i] as TaskEvent;
    return (
      <div className={`line event ${toneOf(event)}`}>
        <time>{clock(event.time)}</time>
        <i />
        <strong>{words(event.event)}</strong>
        <span className="grows">{visible(event.text)}</span>
        {event.decision && <Badge tone={toneOf(event)}>{event.decision}</Badge>}
        {event.ok === false && <Badge tone="bad">failed</Badge>}
      </div>
    );
  };
  return (
    <div className="boxed tall">
      <List label="Timeline" count={events.length} rowHeight={36} row={row} onOpen={setOpened} />
      {opened !== undefined && (
        <EventDialog events={events} index={opened} onClose={() => setOpened(undefined)} />
      )}
    </div>
  );
}
