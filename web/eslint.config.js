import js from "@eslint/js";
import hooks from "eslint-plugin-react-hooks";
import typescript from "typescript-eslint";

const kept = "Content stays in the page's memory.";
const stores = ["localStorage", "sessionStorage", "indexedDB", "caches", "cookieStore"];

export default typescript.config({
  files: ["**/*.ts", "**/*.tsx"],
  extends: [
    js.configs.recommended,
    typescript.configs.recommendedTypeChecked,
    hooks.configs["recommended-latest"],
  ],
  languageOptions: { parserOptions: { projectService: true } },
  rules: {
    "no-console": "error",
    "no-restricted-globals": ["error", ...stores.map((name) => ({ name, message: kept }))],
    "no-restricted-properties": [
      "error",
      ...[...stores, "cookie", "pushState"].map((property) => ({ property, message: kept })),
    ],
    "no-restricted-syntax": [
      "error",
      {
        selector: "JSXAttribute[name.name='dangerouslySetInnerHTML']",
        message: "Text stays text.",
      },
    ],
  },
});
