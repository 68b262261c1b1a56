import { work } from "../api/http";
import type { Step } from "../api/http";
import type { Ingested } from "../api/types";

export interface Making {
  name: string;
  persistent?: boolean;
  ocr_enabled?: boolean;
  ocr_languages?: string;
}

export async function upload(
  files: File[],
  making: Making,
  onStep: (step: Step) => void,
  signal: AbortSignal,
): Promise<Ingested> {
  const form = new FormData();
  for (const [key, value] of Object.entries(making))
    if (value !== undefined) form.append(key, String(value));
  for (const file of files) {
    // Otherwise a folder, or a file that has changed, would look like a server that is down.
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new Error(
          `${file.name} is a folder, or cannot be read. Add a folder by its path, under Corpora.`,
        );
      });
    form.append("files", file);
  }
  return work<Ingested>("/api/corpora/upload/stream", form, onStep, signal);
}
