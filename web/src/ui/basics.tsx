/** The small parts that every view is made of. */
import { ChevronRight, CircleAlert, CircleCheck, Info, TriangleAlert } from "lucide-react";
import type { LucideIcon } from "lucide-react";
import { useState } from "react";
import type { ComponentProps, ReactNode } from "react";
import type { Step } from "../api/http";
import { sentence } from "../lib/format";
import type { Loaded } from "../lib/load";

export type Tone = "plain" | "good" | "warn" | "bad";

export const TONE_ICONS: Record<Tone, LucideIcon> = {
  plain: Info,
  good: CircleCheck,
  warn: TriangleAlert,
  bad: CircleAlert,
};

interface ButtonProps extends ComponentProps<"button"> {
  icon?: LucideIcon;
  kind?: "usual" | "primary" | "danger" | "quiet";
  /** The name of a button that shows only its icon. */
  label?: string;
}

export function Button({ icon: Icon, kind = "usual", label, children, ...rest }: ButtonProps) {
  const shape = children ? "" : "square";
  return (
    <button
      type="button"
      aria-label={label}
      title={label}
      {...rest}
      className={`button ${kind} ${shape} ${rest.className ?? ""}`}
    >
      {Icon && <Icon />}
      {children && <span>{children}</span>}
    </button>
  );
}

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

interface NoticeProps {
  tone?: Tone;
  children: ReactNode;
  action?: ReactNode;
}

export function Notice({ tone = "plain", children, action }: NoticeProps) {
  const Icon = TONE_ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Failure({ error, action }: { error?: string | null; action?: ReactNode }) {
  return error ? (
    <Notice tone="bad" action={action}>
      {sentence(error)}
    </Notice>
  ) : null;
}

/** Shows a reply once it has come, or why it has not. */
export function Await<T>({
  from,
  children,
}: {
  from: Loaded<T>;
  children: (data: T) => ReactNode;
}) {
  if (from.error) {
    const retry = <Button onClick={() => void from.reload()}>Try again</Button>;
    return <Failure error={from.error} action={retry} />;
  }
  return from.data === undefined ? <p className="loading">Loading…</p> : children(from.data);
}

interface EmptyProps {
  icon: LucideIcon;
  title: string;
  children: ReactNode;
}

export function Empty({ icon: Icon, title, children }: EmptyProps) {
  return (
    <div className="empty">
      <Icon />
      <h2>{title}</h2>
      {children}
    </div>
  );
}

interface SectionProps {
  title: string;
  actions?: ReactNode;
  children: ReactNode;
}

export function Section({ title, actions, children }: SectionProps) {
  return (
    <section className="section">
      <div className="section-head">
        <h2>{title}</h2>
        {actions}
      </div>
      {children}
    </section>
  );
}

/** Rows whose value is absent are left out. */
export function Facts({ rows }: { rows: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(rows).map(
        ([name, value]) =>
          (value || value === 0) && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

/** Its content is made only while it is open. */
export function More({ title, children }: { title: ReactNode; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="more" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <ChevronRight />
        {title}
      </summary>
      {isOpen && <div className="stack">{children}</div>}
    </details>
  );
}

export function Plain({ children }: { children: ReactNode }) {
  return (
    <pre className="plain-text" tabIndex={0}>
      {children}
    </pre>
  );
}

function Json({ value }: { value: unknown }) {
  return <Plain>{JSON.stringify(value, null, 2)}</Plain>;
}

export function RawJson({ value }: { value: unknown }) {
  return (
    <More title="Raw JSON">
      <Json value={value} />
    </More>
  );
}

export function Table({ head, children }: { head: string[]; children: ReactNode }) {
  return (
    <div className="table" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {head.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}

export function Progress({ step, action }: { step: Step; action?: ReactNode }) {
  const share = step.total ? step.done / step.total : undefined;
  return (
    <div className="progress">
      <span>{step.label}…</span>
      <progress aria-label={step.label} value={share} />
      <span>{share !== undefined && `${Math.floor(share * 100)}%`}</span>
      {action}
    </div>
  );
}
