import js from "@eslint/js";

const globals = Object.fromEntries(
  ["clearInterval", "console", "performance", "process", "setInterval"].map((name) => [name, false]));

export default [js.configs.recommended, { languageOptions: { globals } }];
