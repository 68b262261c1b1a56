import { useVirtualizer } from "@tanstack/react-virtual";
import { useEffect, useId, useRef, useState } from "react";
import type { KeyboardEvent, ReactNode } from "react";

interface ListProps {
  label: string;
  count: number;
  rowHeight: number;
  /** -1 for none. */
  selected?: number;
  row: (index: number) => ReactNode;
  onOpen: (index: number) => void;
  /** Told which rows are drawn, for a list that is fetched a page at a time. */
  onShow?: (first: number, last: number) => void;
}

/** Draws only the rows in view. It is one tab stop: the arrows move in it, and Enter opens. */
export function List({ label, count, rowHeight, selected = -1, row, onOpen, onShow }: ListProps) {
  const scroller = useRef<HTMLDivElement>(null);
  const id = useId();
  const [cursor, setCursor] = useState(Math.max(selected, 0));
  const virtual = useVirtualizer({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 6,
    useFlushSync: false,
  });
  const items = virtual.getVirtualItems();
  const first = items[0]?.index ?? 0;
  const last = items.at(-1)?.index ?? -1;
  useEffect(() => onShow?.(first, last), [onShow, first, last]);

  const onKeyDown = (event: KeyboardEvent<HTMLElement>): void => {
    const page = Math.floor(event.currentTarget.clientHeight / rowHeight);
    const moves = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      End: count,
      Home: -count,
    };
    const by = (moves as Record<string, number>)[event.key];
    if (by !== undefined) {
      const next = Math.max(0, Math.min(count - 1, cursor + by));
      setCursor(next);
      virtual.scrollToIndex(next);
    } else if (event.key === "Enter" || event.key === " ") onOpen(Math.min(cursor, count - 1));
    else return;
    event.preventDefault();
  };
  return (
    <div
      ref={scroller}
      className="list"
      role="listbox"
      tabIndex={0}
      aria-label={label}
      aria-activedescendant={cursor >= first && cursor <= last ? id + cursor : undefined}
      onKeyDown={onKeyDown}
    >
      <div role="presentation" style={{ height: virtual.getTotalSize() }}>
        {items.map(({ index, start }) => (
          <div
            key={index}
            id={id + index}
            role="option"
            className={index === cursor ? "at-cursor" : undefined}
            aria-selected={index === selected}
            aria-setsize={count}
            aria-posinset={index + 1}
            style={{ height: rowHeight, top: start }}
            onClick={() => {
              setCursor(index);
              onOpen(index);
            }}
          >
            {row(index)}
          </div>
        ))}
      </div>
    </div>
  );
}
