const sources = {
  "^oncepost$": "<rootDir>/packages/core/src/index.ts",
  "^oncepost/testing$": "<rootDir>/packages/core/src/testing/index.ts",
  "^@oncepost/(core|runtime|cli)/(.*)$": "<rootDir>/packages/$1/src/$2.ts",
  "^@oncepost/(ingress|processor|dispatcher|console)/(.*)$": "<rootDir>/services/$1/src/$2.ts",
  "^@oncepost/schemas/(.*)$": "<rootDir>/schemas/src/$1.ts",
  "^@oncepost/infra/([^.]*)$": "<rootDir>/infra/$1.ts",
};

export default {
  testMatch: ["**/*.test.ts"],
  testPathIgnorePatterns: ["/node_modules/", "/dist/"],
  modulePathIgnorePatterns: ["<rootDir>/bench/node_modules/", "/.oncepost/"],
  extensionsToTreatAsEsm: [".ts"],
  transform: { "\\.ts$": ["@swc/jest", { jsc: { target: "es2023", parser: { syntax: "typescript" } } }] },
  moduleNameMapper: { ...sources, "^(\\.{1,2}/.*)\\.js$": ["$1.js", "$1.ts"] },
  globalSetup: "<rootDir>/tests/support/global-setup.js",
  globalTeardown: "<rootDir>/tests/support/global-teardown.js",
  testTimeout: 90_000,
};
