// Usage: tally.mjs JEST_RESULTS JEST_EXIT_CODE [FAILED_STEP...]. Prints "N passed, N failed", and fails unless all passed.
import { readFileSync } from "node:fs";

const [file, jestExit, ...steps] = process.argv.slice(2);
const results = JSON.parse(readFileSync(file, "utf8") || "{}");
const { numPassedTests: passed = 0, numFailedTests = 0, numRuntimeErrorTestSuites = 0 } = results;

// A test file that cannot load counts as one failure, as does each failed step, and jest itself failing with no test to blame.
const failedTests = numFailedTests + numRuntimeErrorTestSuites;
if (failedTests === 0 && (jestExit !== "0" || passed === 0)) steps.push("jest");
if (steps.length > 0) console.log(`Failed steps: ${steps.join(", ")}`);

const failed = failedTests + steps.length;
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
