import { readFileSync, writeFileSync } from "node:fs";
import { extname, join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Plugin } from "vite";

const TYPES: Record<string, string> = {
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".css": "text/css; charset=utf-8",
  ".svg": "image/svg+xml",
  ".woff2": "font/woff2",
};

function include(symbol: string, path: string): string {
  const code = `.pushsection .rodata\n${symbol}: .incbin ${JSON.stringify(path)}\n.popsection`;
  return `__asm__(${JSON.stringify(code)});
extern const uint8_t ${symbol}[] __attribute__((visibility("hidden")));`;
}

/** Writes assets.c, the table of src/server/assets.h, beside the files that it includes. */
export function embed(): Plugin {
  return {
    name: "embed",
    writeBundle({ dir = "." }, bundle) {
      const files = Object.keys(bundle).map((name, i) => {
        const path = join(dir, name);
        const type = TYPES[extname(name)] ?? this.error(`${name} has no known content type`);
        const plain = readFileSync(path);
        const gzipped = gzipSync(plain, { level: 9 });
        writeFileSync(`${path}.gz`, gzipped);
        return {
          bytes: `${include(`plain${i}`, path)}\n${include(`gzipped${i}`, `${path}.gz`)}`,
          row: `{ "${name}", "${type}", { plain${i}, ${plain.length} }, { gzipped${i}, ${gzipped.length} } },`,
        };
      });
      const lines = [
        '#include "server/assets.h"',
        ...files.map((file) => file.bytes),
        "const struct asset assets[] = {",
        ...files.map((file) => file.row),
        "{ 0 } };\n",
      ];
      writeFileSync(join(dir, "assets.c"), lines.join("\n"));
    },
  };
}
