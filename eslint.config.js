import js from "@eslint/js";
import globals from "globals";
import ts from "typescript-eslint";

const services = ["ingress", "processor", "dispatcher", "console"];
const tests = ["**/*.{test,spec}.ts", "tests/**"];
const servers = ["kafkajs", "pg", "express", "ioredis"];

/** Imports run one way: cli → services → runtime → core, schemas. */
function layer(folder, { may, without = [] }) {
  const patterns = [
    {
      regex: `^@oncepost/(?!(${may.join("|")})/)`,
      message: `${folder} may import only: ${may.join(", ") || "itself"}.`,
    },
    { regex: "^\\.\\./.*\\b(packages|services|src|dist)/", message: "Import another workspace by its name." },
    ...without.map((name) => ({ regex: `^${name}(/|$)`, message: `${folder} stays free of ${name}.` })),
  ];
  return { files: [`${folder}/**`], ignores: tests, rules: { "no-restricted-imports": ["error", { patterns }] } };
}

export default ts.config(
  { ignores: ["**/dist/", "**/node_modules/", "**/.oncepost/", "packages/core/types/"] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    files: ["{schemas,packages,services,infra,examples}/**/*.{ts,tsx}"],
    ignores: tests,
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      "@typescript-eslint/explicit-function-return-type": ["error", { allowExpressions: true }],
      "@typescript-eslint/no-floating-promises": "error",
      "@typescript-eslint/no-misused-promises": "error",
      "@typescript-eslint/switch-exhaustiveness-check": ["error", { considerDefaultExhaustiveForUnions: true }],
    },
  },
  layer("schemas", { may: [] }),
  layer("packages/core", { may: [], without: servers }),
  layer("packages/runtime", { may: ["core", "schemas"] }),
  ...services.map((name) =>
    layer(`services/${name}`, {
      may: ["core", "schemas", "runtime"],
      without: ["kafkajs", "pg", ...(name === "ingress" ? ["@oncepost/runtime/store"] : [])],
    }),
  ),
  layer("services/console/page", { may: ["console/api"] }),
  layer("infra", { may: ["core", "schemas", "runtime"] }),
  layer("examples", { may: [] }),
  layer("examples/shop/demo", { may: ["core", "runtime", "infra"] }),
);
