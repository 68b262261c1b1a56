import { useEffect, useState } from "react";
import type { Ref } from "react";
import { Input } from "./fields";

/** The browser's file chooser, for a button to open through `ref`. */
export function FileInput(props: { ref: Ref<HTMLInputElement>; onFiles: (files: File[]) => void }) {
  return (
    <Input
      ref={props.ref}
      type="file"
      multiple
      hidden
      onChange={({ target }) => {
        props.onFiles([...(target.files ?? [])]);
        target.value = "";
      }}
    />
  );
}

function hasFiles(event: DragEvent): boolean {
  return event.dataTransfer?.types.includes("Files") ?? false;
}

/** Otherwise the browser would leave the page, and its chat, to show a file that is dropped. */
export function refuseStrayDrops(): void {
  for (const name of ["dragover", "drop"] as const)
    addEventListener(name, (event) => hasFiles(event) && event.preventDefault());
}

/** Takes the files that are dropped anywhere in the window. Says whether some are over it. */
export function useDrop(onFiles: (files: File[]) => void): boolean {
  const [depth, setDepth] = useState(0);
  useEffect(() => {
    const stop = new AbortController();
    const on = (name: "dragenter" | "dragleave" | "drop", act: (event: DragEvent) => void) =>
      addEventListener(name, (event) => hasFiles(event) && act(event), { signal: stop.signal });
    on("dragenter", () => setDepth((n) => n + 1));
    on("dragleave", () => setDepth((n) => Math.max(0, n - 1)));
    on("drop", (event) => {
      setDepth(0);
      onFiles([...(event.dataTransfer?.files ?? [])]);
    });
    return () => stop.abort();
  }, [onFiles]);
  return depth > 0;
}
