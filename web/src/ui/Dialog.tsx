import { X } from "lucide-react";
import { useId, useLayoutEffect, useRef } from "react";
import type { ReactNode } from "react";
import { createPortal } from "react-dom";
import { Button } from "./basics";

interface DialogProps {
  title: ReactNode;
  isWide?: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** Modal for as long as it is rendered. Closing gives the focus back to where it was. */
export function Dialog({ title, isWide, onClose, children }: DialogProps) {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  return createPortal(
    <dialog
      ref={ref}
      className={isWide ? "wide" : undefined}
      aria-labelledby={id}
      onClose={(event) => event.target === ref.current && onClose()}
      onMouseDown={(event) => event.target === ref.current && onClose()}
    >
      <div className="dialog-head">
        <h1 id={id}>{title}</h1>
        <Button kind="quiet" icon={X} label="Close" onClick={onClose} />
      </div>
      <div className="dialog-body stack" tabIndex={0}>
        {children}
      </div>
    </dialog>,
    document.body,
  );
}
