// Fetches the programs that tests use, so that no download counts against a test's time limit.
import { program } from "@oncepost/infra/stack/programs";

for (const name of ["node24", "helm", "docker-compose", "promtool", "mailpit"]) await program(name);
