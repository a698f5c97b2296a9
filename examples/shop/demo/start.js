import { createJiti } from "jiti";
import * as oncepost from "oncepost";

await createJiti(import.meta.url, { virtualModules: { oncepost } }).import("./main.ts");
