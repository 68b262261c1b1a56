import { ArrowLeft } from "lucide-react";
import { useState } from "react";
import type { ReactNode } from "react";
import { place } from "../lib/navigation";
import { Button } from "./basics";
import { List } from "./List";

interface PageProps {
  title: string;
  about: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, about, actions, children }: PageProps) {
  return (
    <div className="page">
      <header className="page-head">
        <div>
          <h1>{title}</h1>
          <p>{about}</p>
        </div>
        <div className="row">{actions}</div>
      </header>
      <div className="page-body">{children}</div>
    </div>
  );
}

/** One column, which scrolls. */
export function Sheet({ children }: { children: ReactNode }) {
  return (
    <div className="sheet" tabIndex={0}>
      <div className="stack loose">{children}</div>
    </div>
  );
}

export interface Summary {
  title: string;
  badge?: ReactNode;
  note: string;
}

interface BrowseProps<T> {
  label: string;
  items: T[];
  idOf: (item: T) => string;
  summary: (item: T) => Summary;
  detail: (item: T) => ReactNode;
}

/** A list beside the detail of one of its items. A phone shows one or the other. */
export function Browse<T>({ label, items, idOf, summary, detail }: BrowseProps<T>) {
  const [id, setId] = useState(place.state.wanted);
  const [isChosen, setChosen] = useState(id !== null);
  const index = id === null ? 0 : items.findIndex((item) => idOf(item) === id);
  const shown = items[index];
  // A newer item must not take the place of the one that is being read.
  if (shown && id === null) setId(idOf(shown));
  const row = (i: number): ReactNode => {
    const { title, badge, note } = summary(items[i] as T);
    return (
      <div className="summary">
        <strong>{title}</strong>
        {badge}
        <small>{note}</small>
      </div>
    );
  };
  const open = (i: number): void => {
    setId(idOf(items[i] as T));
    setChosen(true);
  };
  return (
    <div className={isChosen ? "browse chosen" : "browse"}>
      <List
        label={label}
        count={items.length}
        rowHeight={64}
        selected={index}
        row={row}
        onOpen={open}
      />
      <Sheet key={id}>
        <Button className="back" kind="quiet" icon={ArrowLeft} onClick={() => setChosen(false)}>
          {label}
        </Button>
        {shown ? detail(shown) : <small>Nothing here has that id. Choose from the list.</small>}
      </Sheet>
    </div>
  );
}

interface TitleProps {
  text: string;
  badge?: ReactNode;
  children?: ReactNode;
}

/** Heads a detail. Its children are its buttons. */
export function Title({ text, badge, children }: TitleProps) {
  return (
    <div className="title">
      <h2>{text}</h2>
      {badge}
      <div className="row">{children}</div>
    </div>
  );
}
