const numbers = new Intl.NumberFormat("en");
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "2-digit" });
const clocks = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export function number(value: number): string {
  return numbers.format(value);
}

export function count(value: number, noun: string, plural = `${noun}s`): string {
  return `${number(value)} ${value === 1 ? noun : plural}`;
}

export function size(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  const value = bytes / 1024 ** power;
  if (!power) return count(bytes, "byte");
  return `${value.toFixed(value < 10 ? 1 : 0)} ${"KMGT"[power - 1]}iB`;
}

/** Of a figure in ten-thousandths. */
export function percent(figure: number): string {
  return `${(Math.floor(figure / 10) / 10).toFixed(1)}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${number(Math.round(ms / 60_000))} min`;
}

function time(format: Intl.DateTimeFormat, when: string | number | undefined): string {
  const parsed = new Date(when ?? NaN);
  return Number.isNaN(parsed.getTime()) ? "unknown" : format.format(parsed);
}

export function date(when: string | number | undefined): string {
  return time(dates, when);
}

export function clock(when: string | number | undefined): string {
  return time(clocks, when);
}

export function moment(when: number): string {
  return `${time(days, when)} ${clock(when)}`;
}

export function shortId(id: string): string {
  return id.slice(0, 8);
}

/** "engine_wipe" and "ContextReset" become "Engine wipe" and "Context reset". */
export function words(name: string): string {
  return capital(name.replace(/_|(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase());
}

function capital(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The server's messages are clauses. One that starts with a key or a name keeps its case. */
export function sentence(text: string): string {
  const ended = /[.!?]$/.test(text) ? text : `${text}.`;
  return /^(?!tacet )[a-z]+[ ,']/.test(text) ? capital(ended) : ended;
}

/** Shows the characters that could hide or reorder the text around them. */
export function visible(text: string): string {
  return text.replace(/(?![\t\n])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) =>
    character === "\r"
      ? "␍"
      : `<U+${character.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`,
  );
}

export function fileName(path: string): string {
  return visible(path.slice(path.lastIndexOf("/") + 1));
}
