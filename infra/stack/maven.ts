import { delimiter, dirname } from "node:path";
import type { Log } from "./cache.js";
import { program } from "./programs.js";
import { runToEnd } from "./tether.js";

const PLUGIN = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1";

/** Finds Maven, and gives a function that runs one goal of its dependency plugin into a folder. */
export async function maven(goal: string, args: string[], log: Log): Promise<(folder: string) => Promise<void>> {
  const [file, java] = await Promise.all([program("mvn", log), program("java", log)]);
  return (folder) =>
    runToEnd("download from Maven Central", {
      file,
      args: [
        "--batch-mode",
        "--quiet",
        "--strict-checksums",
        `${PLUGIN}:${goal}`,
        `-DoutputDirectory=${folder}`,
        ...args,
      ],
      cwd: dirname(folder),
      // Maven prefers JAVA_HOME, which may name another Java than the one that we found fit.
      env: { JAVA_HOME: undefined, PATH: `${dirname(java)}${delimiter}${process.env.PATH}` },
    });
}
