const FENCE = /^\s*(`{3,}(?!.*`)|~{3,})(.*)$/;
const GOES_ON = /^(\s|[-*+] |\d+[.)] )/;

/** Cuts Markdown at the blank lines that end a block, so that an answer which is still growing has
 * only its last block parsed again. */
export function blocksOf(text: string): string[] {
  const blocks: string[][] = [[]];
  let fence = "";
  let wasBlank = false;
  for (const line of text.split(/\r?\n/)) {
    if (!fence && wasBlank && line && !GOES_ON.test(line)) blocks.push([]);
    blocks.at(-1)?.push(line);
    wasBlank = !line.trim();
    const [, mark = "", rest = ""] = FENCE.exec(line) ?? [];
    if (!fence) fence = mark;
    else if (mark.startsWith(fence) && !rest.trim()) fence = "";
  }
  return blocks.map((lines) => lines.join("\n"));
}

/** The parser takes more than linear time over some text, so a block past these limits is shown as
 * it is. */
export function isTooHard(block: string): boolean {
  const marks = block.match(/[*_[\]`~<>]/g)?.length ?? 0;
  return block.length > 32_000 || (marks > 2000 && !isOneFence(block));
}

function isOneFence(block: string): boolean {
  const [, mark] = /^(`{3,}|~{3,})[^`\n]*\n/.exec(block) ?? [];
  return mark !== undefined && !block.trimEnd().slice(mark.length, -mark.length).includes(mark);
}
