import { Download, Printer } from "lucide-react";
import type { ReactNode } from "react";
import { download } from "../lib/download";
import { useLoad } from "../lib/load";
import { Await, Button, Plain, Section } from "../ui/basics";

interface Proof {
  receipt: unknown;
  /** For something that was destroyed. */
  page: string | null;
}

/** In a dialog, which is all that the page then prints. */
export function Receipt({ id, children }: { id: string; children?: ReactNode }) {
  const proof = useLoad<Proof>(`/api/receipts/${id}`);
  const name = `receipt-${id}.json`;
  return (
    <Section title="Receipt">
      {children}
      <Await from={proof}>
        {({ receipt, page }) => (
          <>
            {page && (
              <div className="receipt">
                <Plain>{page}</Plain>
              </div>
            )}
            <small>
              The file holds the signed ledger records, and no content. Anyone can check it with{" "}
              <code>tacet log verify FILE</code>.
            </small>
            <div className="row">
              <Button
                icon={Download}
                onClick={() => download(name, JSON.stringify(receipt, null, 2))}
              >
                Download the receipt
              </Button>
              <Button icon={Printer} onClick={() => print()}>
                Print
              </Button>
            </div>
          </>
        )}
      </Await>
    </Section>
  );
}
