import { ApiError, work } from "../api/http";
import type { Step } from "../api/http";
import type { Ingested } from "../api/types";
import { visible } from "../lib/format";

const CAUSES_SHOWN = 3;

export interface Making {
  name: string;
  persistent?: boolean;
  ocr_enabled?: boolean;
  ocr_languages?: string;
}

/** A failure names the first files that could not be read. */
function explain(error: unknown): never {
  if (!(error instanceof ApiError)) throw error;
  const causes = (error.body as Partial<Ingested> | null)?.report?.warnings.slice(0, CAUSES_SHOWN);
  throw causes?.length ? new Error(`${error.message} (${visible(causes.join("; "))})`) : error;
}

export function ingestPaths(
  paths: string[],
  making: Making,
  onStep: (step: Step) => void,
  signal: AbortSignal,
): Promise<Ingested> {
  return work<Ingested>("/api/corpora/stream", { ...making, paths }, onStep, signal).catch(explain);
}

export async function ingestFiles(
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
          `${visible(file.name)} is a folder, or cannot be read. Add a folder by its path, under Corpora.`,
        );
      });
    form.append("files", file);
  }
  return work<Ingested>("/api/corpora/upload/stream", form, onStep, signal).catch(explain);
}
