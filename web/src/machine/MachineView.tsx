import { count, duration, sentence, words } from "../lib/format";
import { config, useLoad } from "../lib/load";
import { useWhole } from "../lib/store";
import { Await, Badge, Facts, Failure, Section, Table } from "../ui/basics";
import type { Tone } from "../ui/basics";
import { Page, Sheet } from "../ui/Page";
import { Validation } from "./Validation";

interface Capability {
  capability_id: string;
  current_status: "active" | "not_present" | "missing";
  evidence_level: string;
  claim_boundary: string;
  fix?: string;
}

const TONES: Record<Capability["current_status"], Tone> = {
  active: "good",
  not_present: "warn",
  missing: "bad",
};

function Matrix({ list }: { list: Capability[] }) {
  const having = (status: string): number =>
    list.filter((each) => each.current_status === status).length;
  return (
    <>
      <small>
        {having("active")} of {count(list.length, "protection")} are active.{" "}
        {having("missing")
          ? `A promise needs ${having("missing")} of the others.`
          : "None that a promise needs is missing."}
      </small>
      <Table head={["Protection", "Status", "What it means", "Evidence"]}>
        {list.map((each) => (
          <tr key={each.capability_id}>
            <td className="figure">{each.capability_id}</td>
            <td>
              <Badge tone={TONES[each.current_status]}>
                {words(each.current_status).toLowerCase()}
              </Badge>
            </td>
            <td className="prose">
              {sentence(each.claim_boundary)}
              {each.fix && <small>To get it: {each.fix}.</small>}
            </td>
            <td className="muted unbroken">{words(each.evidence_level)}</td>
          </tr>
        ))}
      </Table>
    </>
  );
}

function Server() {
  return (
    <Section title="Server">
      <Await from={useWhole(config)}>
        {(data) => (
          <>
            <Failure error={data.problem} />
            <Facts
              rows={{
                "Config file": data.found ? <code>{data.path}</code> : "None, and none is needed",
                "State folder": <code>{data.state_folder}</code>,
                Engines: `Up to ${data.max_engines} at once`,
                "Idle chats": `Ended and wiped after ${duration(data.chat_idle_seconds * 1000)}`,
              }}
            />
          </>
        )}
      </Await>
    </Section>
  );
}

export function MachineView() {
  const matrix = useLoad<{ capabilities: Capability[] }>("/api/capabilities");
  return (
    <Page
      title="Machine"
      about="What this machine lets tacet promise, and a test of the wipe on it."
    >
      <Sheet>
        <Validation />
        <Section title="Capabilities">
          <Await from={matrix}>{({ capabilities }) => <Matrix list={capabilities} />}</Await>
        </Section>
        <Server />
      </Sheet>
    </Page>
  );
}
