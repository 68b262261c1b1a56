import { Check, Copy } from "lucide-react";
import { lazy, Suspense, useEffect, useState } from "react";
import { visible } from "../lib/format";
import { Button } from "../ui/basics";
import { Fallback } from "../ui/Fallback";

const LONGEST_COLOURED = 10_000;

interface CodeProps {
  code: string;
  language: string;
}

const Coloured = lazy(async () => {
  const { highlight } = await import("./highlight");
  return { default: ({ code, language }: CodeProps) => highlight(code, language) };
});

export function CopyButton({ text, label }: { text: string; label: string }) {
  const [isCopied, setCopied] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setCopied(false), 1500);
    return () => clearTimeout(timer);
  }, [isCopied]);
  return (
    <Button
      kind="quiet"
      className="small"
      icon={isCopied ? Check : Copy}
      label={isCopied ? "Copied" : label}
      onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}
    />
  );
}

export function Code({ code, language }: CodeProps) {
  const shown = visible(code);
  return (
    <div className="code">
      <div>
        <span>{language || "text"}</span>
        <CopyButton text={code} label="Copy the code" />
      </div>
      <pre tabIndex={0}>
        <code>
          <Fallback to={shown}>
            <Suspense fallback={shown}>
              {language && code.length < LONGEST_COLOURED ? (
                <Coloured code={shown} language={language} />
              ) : (
                shown
              )}
            </Suspense>
          </Fallback>
        </code>
      </pre>
    </div>
  );
}
