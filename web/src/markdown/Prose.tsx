/** The Markdown parser is no part of the first load. It is fetched while the user types. */
import { useEffect } from "react";
import type { ComponentProps } from "react";
import { Store, useWhole } from "../lib/store";
import type Markdown from "./Markdown";

const parser = new Store<{ Loaded?: typeof Markdown }>({});

export function loadMarkdown(): void {
  if (parser.state.Loaded) return;
  // Without it, answers are still shown, as they were written.
  import("./Markdown").then(
    (module) => parser.set({ Loaded: module.default }),
    () => {},
  );
}

export function Prose(props: ComponentProps<typeof Markdown>) {
  const { Loaded } = useWhole(parser);
  useEffect(loadMarkdown, []);
  return Loaded ? <Loaded {...props} /> : <p className="markdown as-typed">{props.text}</p>;
}
