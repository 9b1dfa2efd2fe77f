// Lints the project's own JavaScript. Run it from the repository's root, as .ci/run does.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["**/vendor/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      "array-callback-return": "error",
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-duplicate-imports": "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      // These are globals of a browser, so a local name that was never declared would pass unseen.
      "no-restricted-globals": ["error", "close", "event", "length", "name", "open", "status", "stop", "top"],
      "no-throw-literal": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
      "no-var": "error",
      "object-shorthand": "error",
      "prefer-const": ["error", { destructuring: "all" }],
    },
  },
  { files: ["tests/export/runners/*.mjs"], languageOptions: { globals: globals.node } },
  // It strips white space as Python does, and that takes in some control characters.
  { files: ["clients/javascript/values.js"], rules: { "no-control-regex": "off" } },
];
