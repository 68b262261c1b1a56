import { Library, Plus } from "lucide-react";
import { useEffect, useState } from "react";
import type { Corpus } from "../api/types";
import { isDestroyed, StateBadge } from "../kept/lifecycle";
import { count, date } from "../lib/format";
import { corpora, usePolling } from "../lib/load";
import { go, place } from "../lib/navigation";
import { useStore, useWhole } from "../lib/store";
import { Await, Button, Empty } from "../ui/basics";
import { Browse, Page } from "../ui/Page";
import { CorpusDetail, nameOf } from "./CorpusDetail";
import { NewCorpus } from "./NewCorpus";

function destroyedLast(a: Corpus, b: Corpus): number {
  return Number(isDestroyed(a.lifecycle)) - Number(isDestroyed(b.lifecycle));
}

export function CorporaView() {
  const loaded = useWhole(corpora);
  const wanted = useStore(place, (state) => state.wanted);
  const [isMaking, setMaking] = useState(false);
  useEffect(() => void corpora.state.reload(), []);
  usePolling(loaded.reload, 5);
  const onMade = async (id: string): Promise<void> => {
    await loaded.reload();
    go("corpora", id);
    setMaking(false);
  };
  const make = (
    <Button icon={Plus} onClick={() => setMaking(true)}>
      New corpus
    </Button>
  );
  return (
    <Page
      title="Corpora"
      about="Documents to search and to ask about, with cited answers."
      actions={make}
    >
      <Await from={loaded}>
        {(data) =>
          data.corpora.length ? (
            <Browse
              key={wanted}
              label="Corpora"
              items={data.corpora.toSorted(destroyedLast)}
              idOf={(corpus) => corpus.corpus_id}
              summary={(corpus) => ({
                title: nameOf(corpus),
                badge: <StateBadge lifecycle={corpus.lifecycle} />,
                note: `${count(corpus.source_count ?? 0, "file")} · ${date(corpus.created_at)}`,
              })}
              detail={(corpus) => <CorpusDetail corpus={corpus} />}
            />
          ) : (
            <Empty icon={Library} title="There is no corpus yet">
              <p>
                Make one from files or folders that you will ask about again. For a single chat,
                drop the files on it.
              </p>
            </Empty>
          )
        }
      </Await>
      {isMaking && <NewCorpus onMade={onMade} onClose={() => setMaking(false)} />}
    </Page>
  );
}
