import { execFileSync } from "node:child_process";
import { chmodSync, chownSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { freePort } from "@oncepost/infra/stack/ports";
import { unprivilegedUser } from "@oncepost/infra/stack/postgres";
import { program } from "@oncepost/infra/stack/programs";
import { startStack } from "@oncepost/infra/stack/stack";
import { spawnTethered } from "@oncepost/infra/stack/tether";
import kafkajs from "kafkajs";
import pg from "pg";
import { until } from "./until.js";

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, ResourcePatternTypes } = kafkajs;

/**
 * Servers as a platform team runs them: Kafka with TLS, SASL and ACLs that do not allow creating topics, and Postgres
 * with TLS behind PgBouncer in transaction mode.
 */
export async function startSecureStack() {
  const folder = mkdtempSync(join(tmpdir(), "oncepost-secure-"));
  const [key, cert, keystore, ini, users] = ["key.pem", "cert.pem", "keystore.pem", "pgbouncer.ini", "users"].map(
    (name) => join(folder, name),
  );
  const subject = ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"];
  execFileSync("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", cert, ...subject], {
    stdio: "pipe",
  });
  writeFileSync(keystore, readFileSync(key, "utf8") + readFileSync(cert, "utf8"));
  const user = unprivilegedUser();
  chmodSync(folder, 0o755);
  if (user) chownSync(key, user.uid, user.gid);

  const [securePort, bouncerPort] = [await freePort(), await freePort()];
  const stack = await startStack({
    dataDir: join(folder, "data"),
    needs: ["kafka", "postgres"],
    environment: {},
    postgres: { ssl: "on", ssl_cert_file: cert, ssl_key_file: key },
    kafka: ({ port, controllerPort }) => ({
      listeners: `PLAINTEXT://127.0.0.1:${port},CONTROLLER://127.0.0.1:${controllerPort},SASL_SSL://localhost:${securePort}`,
      "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
      "ssl.keystore.type": "PEM",
      "ssl.keystore.location": keystore,
      "sasl.enabled.mechanisms": "PLAIN",
      "listener.name.sasl_ssl.plain.sasl.jaas.config":
        'org.apache.kafka.common.security.plain.PlainLoginModule required user_oncepost="kafka-password";',
      "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
      "super.users": "User:ANONYMOUS",
    }),
  });

  const admin = new kafkajs.Kafka({ brokers: [stack.env.KAFKA_BROKERS!], logLevel: kafkajs.logLevel.NOTHING }).admin();
  const allow = (resourceType, operation) => ({
    resourceType,
    operation,
    resourceName: "test_",
    resourcePatternType: ResourcePatternTypes.PREFIXED,
    principal: "User:oncepost",
    host: "*",
    permissionType: AclPermissionTypes.ALLOW,
  });
  const { READ, WRITE, DESCRIBE_CONFIGS } = AclOperationTypes;
  await admin.connect();
  await admin.createAcls({
    acl: [
      ...[READ, WRITE, DESCRIBE_CONFIGS].map((one) => allow(AclResourceTypes.TOPIC, one)),
      allow(AclResourceTypes.GROUP, READ),
    ],
  });

  const direct = new URL(stack.env.DATABASE_URL!);
  writeFileSync(users, `"${direct.username}" "${direct.password}"`);
  const settings = {
    listen_addr: "127.0.0.1",
    listen_port: bouncerPort,
    unix_socket_dir: "",
    auth_type: "scram-sha-256",
    auth_file: users,
    pool_mode: "transaction",
    // Fewer than the services open, so that they do share server connections.
    default_pool_size: 3,
    server_login_retry: 1,
    client_tls_sslmode: "require",
    client_tls_cert_file: cert,
    client_tls_key_file: key,
    server_tls_sslmode: "require",
  };
  const lines = Object.entries(settings).map(([name, value]) => `${name} = ${value}`);
  writeFileSync(ini, ["[databases]", `* = host=127.0.0.1 port=${direct.port}`, "[pgbouncer]", ...lines, ""].join("\n"));
  const bouncer = spawnTethered({ file: await program("pgbouncer"), args: [ini], user, cwd: "/" }, "ignore");
  const tls = `?sslmode=verify-full&sslrootcert=${cert}`;
  const pooled = `postgres://${direct.username}:${direct.password}@localhost:${bouncerPort}/postgres${tls}`;
  await until(async () => {
    const client = new pg.Client(pooled);
    await client.connect();
    return client.query("select").finally(() => client.end());
  });

  return {
    stack,
    admin,
    directUrl: `postgres://${direct.username}:${direct.password}@localhost:${direct.port}/postgres${tls}`,
    env: {
      DATABASE_URL: pooled,
      KAFKA_BROKERS: `localhost:${securePort}`,
      KAFKA_TLS_CA_FILE: cert,
      KAFKA_SASL_MECHANISM: "plain",
      KAFKA_SASL_USERNAME: "oncepost",
      KAFKA_SASL_PASSWORD: "kafka-password",
    },
    async stop() {
      bouncer.kill("SIGKILL");
      await admin.disconnect();
      await Promise.all([...stack.servers.kafka, stack.servers.postgres!].map((server) => server.kill()));
      await stack.stop();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
