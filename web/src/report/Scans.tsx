import type { ScanPhase } from "../api/types";
import { number, size, words } from "../lib/format";
import { Badge, Table } from "../ui/basics";

const PLACES: Record<string, string> = {
  live_runtime: "Engine, before the wipe",
  cleanup: "Engine, after the wipe",
  failed_start_cleanup: "Engine, after a failed start",
  live_controller: "Controller, before the wipe",
  post_shutdown: "Controller, after the wipe",
};

function Row({ scan }: { scan: ScanPhase }) {
  const isControl = scan.phase.startsWith("live_");
  const found = scan.patterns?.reduce((sum, pattern) => sum + pattern.matches_found, 0);
  const isExpected = scan.status === (isControl ? "content_found" : "clean");
  return (
    <tr>
      <td>{PLACES[scan.phase] ?? words(scan.phase)}</td>
      <td>
        <Badge tone={isExpected ? "good" : scan.status === "content_found" ? "bad" : "warn"}>
          {words(scan.status)}
        </Badge>
      </td>
      <td>{isControl ? "Control: must find it" : "Must find nothing"}</td>
      <td className="figure">
        {scan.bytes_scanned === undefined ? "–" : size(scan.bytes_scanned)}
      </td>
      <td className="figure">{found === undefined ? "–" : number(found)}</td>
    </tr>
  );
}

export function Scans({ phases }: { phases: ScanPhase[] }) {
  return (
    <>
      <small>
        Memory is searched for pieces of the prompt, the answer and their tokens. The search before
        the wipe is the control: unless it finds them, a clean search afterwards proves nothing.
      </small>
      <Table head={["Where", "Result", "Expected", "Searched", "Copies"]}>
        {phases.map((scan) => (
          <Row key={scan.phase} scan={scan} />
        ))}
      </Table>
    </>
  );
}
