/** A model's text. HTML in it is shown as text, an image is never fetched, and a link is never
 * followed: its address could carry the conversation away. */
import type { Element, ElementContent } from "hast";
import { createContext, memo, use, useDeferredValue } from "react";
import type { ReactNode } from "react";
import Parsed from "react-markdown";
import type { Components } from "react-markdown";
import gfm from "remark-gfm";
import { visible } from "../lib/format";
import { Fallback } from "../ui/Fallback";
import { blocksOf, isTooHard } from "./blocks";
import { citations } from "./citations";
import { Code } from "./Code";

const OpenCitation = createContext<((index: number) => void) | undefined>(undefined);

function textOf(node: ElementContent | undefined): string {
  if (node?.type === "element") return node.children.map(textOf).join("");
  return node?.type === "text" ? node.value : "";
}

function languageOf(pre: Element | undefined): string {
  const code = pre?.children[0];
  const names = code?.type === "element" ? String(code.properties.className ?? "") : "";
  return names.replace("language-", "").toLowerCase().slice(0, 30);
}

function Citation({ children }: { children?: ReactNode }) {
  const open = use(OpenCitation);
  const number = Number(children);
  return (
    <button
      type="button"
      className="cite"
      aria-label={`Passage ${number}`}
      onClick={() => open?.(number - 1)}
    >
      {number}
    </button>
  );
}

const COMPONENTS: Components = {
  a: ({ node, href = "", children }) => (
    <span className="link">
      {children}
      {/^[^#]/.test(href) && !href.endsWith(textOf(node)) && <small> ({visible(href)})</small>}
    </span>
  ),
  img: ({ alt }) => <span className="no-image">Image not loaded{alt && `: ${alt}`}</span>,
  input: ({ checked }) => (checked ? "☑" : "☐"),
  pre: ({ node }) => <Code code={textOf(node).replace(/\n$/, "")} language={languageOf(node)} />,
  table: ({ children }) => (
    <div className="table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  cite: Citation,
  h1: "h2",
};

const Block = memo(function Block({ text, sources }: { text: string; sources: number }) {
  const plain = <p className="as-typed">{text}</p>;
  if (isTooHard(text)) return plain;
  return (
    <Fallback to={plain}>
      <Parsed
        components={COMPONENTS}
        remarkPlugins={[gfm]}
        rehypePlugins={sources ? [[citations, sources]] : []}
      >
        {text}
      </Parsed>
    </Fallback>
  );
});

interface MarkdownProps {
  text: string;
  /** How many passages it may cite. */
  sources?: number;
  onCitation?: (index: number) => void;
}

export default function Markdown({ text, sources = 0, onCitation }: MarkdownProps) {
  const shown = useDeferredValue(text);
  return (
    <div className="markdown">
      <OpenCitation value={onCitation}>
        {blocksOf(shown).map((block, i) => (
          <Block key={i} text={block} sources={sources} />
        ))}
      </OpenCitation>
    </div>
  );
}
