import js from "@eslint/js";
import globals from "globals";

// Run from the top of the checkout. The tests also hold functions that run in the page.
export default [
  js.configs.recommended,
  { files: ["static/*.js"], languageOptions: { globals: globals.browser } },
  { files: ["tests/browser/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
