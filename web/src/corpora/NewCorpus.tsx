import { FileUp } from "lucide-react";
import { useCallback, useEffect, useRef, useState } from "react";
import type { Step } from "../api/http";
import { count, fileName, size } from "../lib/format";
import { useAction } from "../lib/load";
import { Button, Failure, Progress } from "../ui/basics";
import { Dialog } from "../ui/Dialog";
import { Check, Field, Form, Input, Switch, TextArea } from "../ui/fields";
import { FileInput, useDrop } from "../ui/files";
import { ingestFiles, ingestPaths } from "./ingest";

const NAMES_SHOWN = 5;

function Uploads({ files, onFiles }: { files: File[]; onFiles: (files: File[]) => void }) {
  const chooser = useRef<HTMLInputElement>(null);
  const isOver = useDrop(onFiles);
  const names = files.slice(0, NAMES_SHOWN).map((file) => fileName(file.name));
  const bytes = files.reduce((sum, file) => sum + file.size, 0);
  return (
    <>
      <button
        type="button"
        className={isOver ? "drop-zone over" : "drop-zone"}
        onClick={() => chooser.current?.click()}
      >
        <FileUp />
        <strong>
          {files.length
            ? `${count(files.length, "file")}, ${size(bytes)}`
            : "Choose files, or drop them here"}
        </strong>
        <small>
          {files.length
            ? names.join(", ") + (files.length > NAMES_SHOWN ? "…" : "")
            : "PDF, Word, Markdown, text and scans"}
        </small>
      </button>
      <FileInput ref={chooser} onFiles={onFiles} />
    </>
  );
}

interface NewCorpusProps {
  onMade: (id: string) => Promise<void>;
  onClose: () => void;
}

/** Closing it stops the work, and the server then destroys what it had read. */
export function NewCorpus({ onMade, onClose }: NewCorpusProps) {
  const [from, setFrom] = useState<"upload" | "paths">("upload");
  const [making, setMaking] = useState({
    name: "",
    persistent: true,
    ocr_enabled: true,
    ocr_languages: "",
  });
  const [files, setFiles] = useState<File[]>([]);
  const [typed, setTyped] = useState("");
  const [step, setStep] = useState<Step>({ label: "Starting", done: 0, total: 0 });
  const [stopper] = useState(() => new AbortController());
  const action = useAction();
  useEffect(() => () => stopper.abort(), [stopper]);
  const onFiles = useCallback((chosen: File[]) => setFiles(chosen), []);
  const set = (change: Partial<typeof making>): void => setMaking({ ...making, ...change });
  const paths = typed
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  const make = async (): Promise<void> => {
    const wanted = {
      ...making,
      name: making.name.trim(),
      ocr_languages: making.ocr_languages.trim() || undefined,
    };
    const { corpus } = await (from === "upload"
      ? ingestFiles(files, wanted, setStep, stopper.signal)
      : ingestPaths(paths, wanted, setStep, stopper.signal));
    await onMade(corpus.corpus_id);
  };
  return (
    <Dialog title="New corpus" onClose={onClose}>
      <Form className="stack" onSubmit={() => action.run(make)}>
        <Field label="Name">
          <Input
            required
            value={making.name}
            onChange={(event) => set({ name: event.target.value })}
          />
        </Field>
        <Switch
          label="Source"
          options={{ upload: "Upload", paths: "By path" }}
          value={from}
          onChange={setFrom}
        />
        {from === "upload" ? (
          <Uploads files={files} onFiles={onFiles} />
        ) : (
          <Field label="Files and folders on this machine, one a line">
            <TextArea
              rows={4}
              placeholder="/home/you/contracts"
              value={typed}
              onChange={(event) => setTyped(event.target.value)}
            />
          </Field>
        )}
        <Check
          label="Keep it on disk"
          hint="Encrypted. Otherwise it stays in memory until the server stops."
          checked={making.persistent}
          onChange={(persistent) => set({ persistent })}
        />
        <Check
          label="Read scanned pages by OCR"
          checked={making.ocr_enabled}
          onChange={(ocr_enabled) => set({ ocr_enabled })}
        />
        {making.ocr_enabled && (
          <Field label="Their languages, as in eng+deu">
            <Input
              placeholder="As in the config"
              value={making.ocr_languages}
              onChange={(event) => set({ ocr_languages: event.target.value })}
            />
          </Field>
        )}
        {action.isBusy && <Progress step={step} />}
        <Failure error={action.error} />
        <div className="row end">
          <Button onClick={onClose}>Cancel</Button>
          <Button
            type="submit"
            kind="primary"
            disabled={action.isBusy || !(from === "upload" ? files : paths).length}
          >
            Make the corpus
          </Button>
        </div>
      </Form>
    </Dialog>
  );
}
