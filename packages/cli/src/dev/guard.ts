import { ConfigError, describeError } from "@oncepost/core/config/error";
import pg from "pg";

const LOOPBACK = ["127.0.0.1", "localhost", "::1", "[::1]"];
/** Where Postgres itself keeps its socket. One anywhere else may be a proxy's, such as Cloud SQL's. */
const SOCKET_FOLDERS = ["/var/run/postgresql", "/run/postgresql", "/tmp"];

/** Refuses servers on which `dev` could harm a live installation. It connects to nothing. */
export function checkServers(env: NodeJS.ProcessEnv, send: boolean): void {
  const database = otherDatabaseHost(env.DATABASE_URL);
  const kafka = otherKafkaHost(env.KAFKA_BROKERS);
  if (database && !kafka) {
    throw new ConfigError(
      `DATABASE_URL names ${database}, and a local Kafka would rewind its offsets and halt its sending. ` +
        "Unset it to get a local database.",
    );
  }
  if (database && !send) {
    throw new ConfigError(
      `DATABASE_URL names ${database}, and all mail that is due there would end in the mailbox and count as sent. ` +
        "Unset it and KAFKA_BROKERS to get local servers, or pass --send.",
    );
  }
  if (kafka && !database && !env.ONCEPOST_TOPIC_PREFIX?.trim()) {
    throw new ConfigError(
      `KAFKA_BROKERS names ${kafka}, and its events would be taken into a local database. ` +
        "Unset it to get a local Kafka, or set ONCEPOST_TOPIC_PREFIX to get topics of your own.",
    );
  }
}

function otherKafkaHost(brokers = ""): string | undefined {
  const hosts = brokers.split(",").map((broker) => broker.trim().replace(/:\d+$/, ""));
  return hosts.find((host) => host && !isLoopback(host));
}

function otherDatabaseHost(url: string | undefined): string | undefined {
  if (!url?.trim()) return undefined;
  const host = databaseHost(url.trim());
  return isLoopback(host) || SOCKET_FOLDERS.includes(host.replace(/\/$/, "")) ? undefined : host;
}

/** Only pg knows where it would connect: the host may be in the query, in PGHOST, or a socket's folder. */
function databaseHost(connectionString: string): string {
  try {
    return new pg.Client({ connectionString }).host;
  } catch (error) {
    throw new ConfigError(`DATABASE_URL cannot be used: ${describeError(error)}`);
  }
}

function isLoopback(host: string): boolean {
  return LOOPBACK.includes(host.toLowerCase());
}
