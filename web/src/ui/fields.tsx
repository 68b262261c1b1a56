import { useId } from "react";
import type { ComponentProps, ReactNode } from "react";

/** Keeps what is typed from the browser's form history, its restored sessions, and services that
 * check or complete text. */
const UNSEEN = {
  autoComplete: "off",
  autoCorrect: "off",
  autoCapitalize: "off",
  spellCheck: false,
  "data-gramm": "false",
} as const;

export function Input(props: ComponentProps<"input">) {
  return <input {...props} {...UNSEEN} />;
}

export function TextArea(props: ComponentProps<"textarea">) {
  return <textarea {...props} {...UNSEEN} />;
}

/** A select's value is kept in restored sessions too, unless it says otherwise. */
export function Select(props: ComponentProps<"select">) {
  return <select {...props} autoComplete="off" />;
}

export function Form({
  onSubmit,
  ...rest
}: Omit<ComponentProps<"form">, "onSubmit"> & { onSubmit: () => void }) {
  return (
    <form
      {...rest}
      autoComplete="off"
      onSubmit={(event) => {
        event.preventDefault();
        onSubmit();
      }}
    />
  );
}

export function Field({ label, children }: { label: string; children: ReactNode }) {
  return (
    <label className="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

interface CheckProps {
  label: string;
  hint?: string;
  checked: boolean;
  disabled?: boolean;
  onChange: (checked: boolean) => void;
}

export function Check({ label, hint, onChange, ...rest }: CheckProps) {
  return (
    <label className="check">
      <Input type="checkbox" {...rest} onChange={(event) => onChange(event.target.checked)} />
      <span>
        {label}
        {hint && <small>{hint}</small>}
      </span>
    </label>
  );
}

interface SwitchProps<T extends string> {
  label: string;
  options: Record<T, string>;
  value: T;
  disabled?: boolean;
  onChange: (value: T) => void;
}

/** One of a few choices, side by side. */
export function Switch<T extends string>(props: SwitchProps<T>) {
  const name = useId();
  return (
    <div className="switch" role="radiogroup" aria-label={props.label}>
      {(Object.keys(props.options) as T[]).map((option) => (
        <label key={option}>
          <Input
            type="radio"
            name={name}
            checked={option === props.value}
            disabled={props.disabled}
            onChange={() => props.onChange(option)}
          />
          <span>{props.options[option]}</span>
        </label>
      ))}
    </div>
  );
}
