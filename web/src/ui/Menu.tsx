import type { LucideIcon } from "lucide-react";
import { useRef, useState } from "react";
import type { KeyboardEvent } from "react";
import { Button } from "./basics";

export interface MenuItem {
  label: string;
  icon: LucideIcon;
  act: () => void;
}

interface MenuProps {
  icon: LucideIcon;
  label: string;
  items: MenuItem[];
  disabled?: boolean;
}

function focusFirst(menu: HTMLElement | null): void {
  menu?.querySelector("button")?.focus();
}

export function Menu({ items, ...button }: MenuProps) {
  const [isOpen, setOpen] = useState(false);
  const opener = useRef<HTMLButtonElement>(null);
  const close = (): void => {
    setOpen(false);
    opener.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent<HTMLElement>): void => {
    const buttons = [...event.currentTarget.querySelectorAll("button")];
    const at = buttons.findIndex((item) => item === event.target);
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") close();
    if (by) buttons.at((at + by) % buttons.length)?.focus();
  };
  return (
    <div
      className="menu"
      onBlur={(event) => event.currentTarget.contains(event.relatedTarget) || setOpen(false)}
    >
      <Button
        {...button}
        ref={opener}
        kind="quiet"
        aria-haspopup="menu"
        aria-expanded={isOpen}
        onClick={() => setOpen(!isOpen)}
      />
      {isOpen && (
        <div role="menu" ref={focusFirst} onKeyDown={onKeyDown}>
          {items.map(({ label, icon, act }, i) => (
            <Button
              key={i}
              role="menuitem"
              kind="quiet"
              icon={icon}
              onClick={() => {
                close();
                act();
              }}
            >
              {label}
            </Button>
          ))}
        </div>
      )}
    </div>
  );
}
