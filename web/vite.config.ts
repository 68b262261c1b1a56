import { defaultClientConditions, defineConfig } from "vite";
import { embed } from "./embed";

export default defineConfig({
  plugins: [embed()],
  // The Markdown parser's build for pages decodes entities through innerHTML, which the
  // Content-Security-Policy forbids. Its build for workers has a table.
  resolve: { conditions: ["worker", ...defaultClientConditions] },
  build: {
    target: "es2022",
    assetsInlineLimit: 0,
    modulePreload: false,
    reportCompressedSize: false,
    rollupOptions: {
      // The icons say "use client", which means nothing without a server that renders.
      onwarn: (warning, tell) => warning.code !== "MODULE_LEVEL_DIRECTIVE" && tell(warning),
    },
  },
});
