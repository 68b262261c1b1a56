import { MessageSquare } from "lucide-react";
import { useState } from "react";
import type { Corpus, CorpusReport } from "../api/types";
import { chooseCorpus } from "../chat/actions";
import { chat } from "../chat/state";
import { isUsable, StateBadge } from "../kept/lifecycle";
import { Retention } from "../kept/Retention";
import { count, number, sentence, shortId, size, visible } from "../lib/format";
import { corpora, useLoad } from "../lib/load";
import { go } from "../lib/navigation";
import { VERDICT_TONES } from "../report/verdict";
import { Await, Badge, Button, Facts, More, Plain, RawJson, Section } from "../ui/basics";
import { List } from "../ui/List";
import { Title } from "../ui/Page";
import { Search } from "./Search";

interface Source {
  source_path: string;
  chunk_count: number;
  status: string;
  note: string | null;
}

export function nameOf(corpus: Corpus): string {
  return corpus.name === null ? `Corpus ${shortId(corpus.corpus_id)}` : visible(corpus.name);
}

function FileList({ files }: { files: Source[] }) {
  const [index, setIndex] = useState(-1);
  const chosen = files[index];
  const row = (i: number) => {
    const file = files[i] as Source;
    return (
      <div className="line">
        <code className="grows">{visible(file.source_path)}</code>
        {file.status === "read" ? (
          <small>{count(file.chunk_count, "passage")}</small>
        ) : (
          <Badge tone="warn">{file.status}</Badge>
        )}
      </div>
    );
  };
  return (
    <>
      <div className="boxed">
        <List
          label="Files"
          count={files.length}
          rowHeight={36}
          selected={index}
          row={row}
          onOpen={setIndex}
        />
      </div>
      {chosen && (
        <Facts
          rows={{
            File: <code>{visible(chosen.source_path)}</code>,
            Status: chosen.note ?? chosen.status,
          }}
        />
      )}
    </>
  );
}

function Files({ id }: { id: string }) {
  const loaded = useLoad<{ files: Source[] }>(`/api/corpora/${id}/files`);
  return <Await from={loaded}>{({ files }) => <FileList files={files} />}</Await>;
}

function Account({ corpus, report }: { corpus: Corpus; report: CorpusReport }) {
  const { helpers, verdict, erasure, warnings } = report;
  const pages = `; ${count(report.pdf_pages_seen, "PDF page")}, ${number(report.pdf_pages_ocrd)} by OCR`;
  return (
    <Facts
      rows={{
        Read:
          report.files_discovered !== undefined &&
          `${number(report.files_ingested)} of ${count(report.files_discovered, "file")}${report.pdf_pages_seen ? pages : ""}`,
        "Not read": warnings.length > 0 && <Plain>{visible(warnings.join("\n"))}</Plain>,
        Index: `${count(corpus.chunk_count ?? 0, "passage")}, searched by words${corpus.embedding_model ? ` and by meaning (${corpus.embedding_model})` : " alone"}`,
        Stored:
          !erasure?.verdict &&
          (corpus.persistent ? "On disk, encrypted" : "In the server's memory only, encrypted"),
        "Its readers": verdict && helpers && (
          <>
            <Badge tone={VERDICT_TONES[verdict]}>{verdict}</Badge>{" "}
            {number(helpers.workers_read_back_zero)} of{" "}
            {count(helpers.workers, "confined process", "confined processes")} read back as zero (
            {size(helpers.bytes_wiped)}). {report.verdict_reasons?.map(sentence).join(" ")}
          </>
        ),
        Deleted: erasure?.verdict && `${erasure.method} Result: ${erasure.verdict}.`,
        "Remaining risk": report.residual_risk,
        "Beyond a cleanup": erasure?.remains,
      }}
    />
  );
}

function Reported({ corpus }: { corpus: Corpus }) {
  const loaded = useLoad<CorpusReport>(`/api/corpora/${corpus.corpus_id}/report`);
  return (
    <Section title="Report">
      <Await from={loaded}>
        {(report) => (
          <>
            <Account corpus={corpus} report={report} />
            <div>
              {isUsable(corpus.lifecycle) && (
                <More title="Files">
                  <Files id={corpus.corpus_id} />
                </More>
              )}
              <RawJson value={report} />
            </div>
          </>
        )}
      </Await>
    </Section>
  );
}

export function CorpusDetail({ corpus }: { corpus: Corpus }) {
  const id = corpus.corpus_id;
  const opens = isUsable(corpus.lifecycle);
  const ask = (): void => {
    if (chat.state.attachment?.corpusId !== id) chooseCorpus(id);
    go("chat");
  };
  return (
    <>
      <Title text={nameOf(corpus)} badge={<StateBadge lifecycle={corpus.lifecycle} />}>
        {opens && (
          <Button kind="primary" icon={MessageSquare} onClick={ask}>
            Ask it
          </Button>
        )}
      </Title>
      {opens && <Search id={id} />}
      <Reported key={corpus.lifecycle.state} corpus={corpus} />
      <Retention kind="corpus" id={id} item={corpus} reload={corpora.state.reload} />
    </>
  );
}
