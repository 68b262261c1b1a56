import { SearchIcon } from "lucide-react";
import { useState } from "react";
import { post } from "../api/http";
import type { Passage } from "../api/types";
import { PassageDialog, sourceOf } from "../chat/Passages";
import { sentence } from "../lib/format";
import { useAction } from "../lib/load";
import { Badge, Button, Failure, Section } from "../ui/basics";
import { Form, Input } from "../ui/fields";

interface Found {
  results: Passage[];
  notes?: string[];
  /** A failure of the wipe comes after the results. */
  error?: string;
}

export function Search({ id }: { id: string }) {
  const [query, setQuery] = useState("");
  const [found, setFound] = useState<Found>();
  const [opened, setOpened] = useState<Passage>();
  const action = useAction();
  const search = async (): Promise<void> => {
    setFound(undefined);
    setFound(await post<Found>(`/api/corpora/${id}/query`, { query }));
  };
  return (
    <Section title="Search">
      <Form className="row unbroken" onSubmit={() => action.run(search)}>
        <Input
          required
          aria-label="Search the corpus"
          placeholder="Words or a question"
          value={query}
          onChange={(event) => setQuery(event.target.value)}
        />
        <Button type="submit" icon={SearchIcon}>
          Search
        </Button>
      </Form>
      <Failure error={action.error ?? found?.error} />
      {action.isBusy && <p className="waiting">Searching</p>}
      {found?.results.length === 0 && <small role="status">No passage matches.</small>}
      {found?.notes?.map((note) => (
        <small key={note}>{sentence(note)}</small>
      ))}
      {found?.results.map((passage, i) => (
        <button key={i} type="button" className="hit" onClick={() => setOpened(passage)}>
          <span className="row">
            <strong>{sourceOf(passage)}</strong>
            {passage.relevant === false && <Badge>weak match</Badge>}
          </span>
          <span className="excerpt">{passage.text}</span>
        </button>
      ))}
      {opened && <PassageDialog passage={opened} onClose={() => setOpened(undefined)} />}
    </Section>
  );
}
