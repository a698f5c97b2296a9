import { once } from "node:events";
import { mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { signDelivery, type Signed, type SignOptions } from "oncepost";
import { amazonKey, PROVIDERS } from "./providers.js";
import { System } from "./system.js";
import { until } from "./until.js";

export type Ingress = Awaited<ReturnType<typeof startIngress>>;

/** An ingress and a processor on configs/sources.config.ts, with a local stand-in for Amazon's SNS hosts. */
export async function startIngress(tenants: object = {}) {
  const folder = mkdtempSync(join(tmpdir(), "oncepost-sources-"));
  const write = (name: string, content: string) => {
    writeFileSync(join(folder, `${name}.new`), content);
    renameSync(join(folder, `${name}.new`), join(folder, name));
    return join(folder, name);
  };
  const keys = Object.fromEntries(Object.entries(PROVIDERS).map(([name, provider]) => [name, provider.keys()]));
  for (const [name, { secret }] of Object.entries(keys)) {
    write(name, `${secret} name=first`);
    write(`${name}.rotating`, PROVIDERS[name]!.keys().secret);
  }
  write("tenants.json", JSON.stringify(tenants));

  const amazonRequests: string[] = [];
  const standIn = createServer((request, response) => {
    amazonRequests.push(decodeURIComponent(request.url!.slice(1)));
    response.end(amazonKey().publicKey);
  });
  await once(standIn.listen(0, "127.0.0.1"), "listening");
  const STAND_IN_URL = `http://127.0.0.1:${(standIn.address() as AddressInfo).port}`;
  const system = await System.create("tests/configs/sources.config.ts", { SOURCES_DIR: folder, STAND_IN_URL });
  await system.start("ingress", "processor");
  const url = system.url("ingress")!;

  return {
    system,
    url,
    keys,
    write,
    amazonRequests,
    sign(name: string, options: SignOptions = {}, tenant = "shop") {
      const { source, type } = PROVIDERS[name]!;
      const { signing } = keys[name]!;
      return signDelivery(source(signing), {
        secret: signing,
        type,
        url: `${url}/hooks/${tenant}/${name}`,
        ...options,
      });
    },
    /** The stored events that a delivery brought first, once there is one. */
    eventsOf: (delivery: string) =>
      until(async () => {
        const rows = await system.query("select * from oncepost.events where delivery_id = $1", delivery);
        return rows.length > 0 && rows;
      }).then((rows) => rows || []),
    deadLetterOf: (delivery: string) =>
      until(
        async () => (await system.query("select * from oncepost.dead_letters where delivery_id = $1", delivery))[0],
      ),
    async stop() {
      await system.stop();
      standIn.close();
      rmSync(folder, { recursive: true });
    },
  };
}

/** Gives the status and headers, with the fields of a JSON answer. */
export async function post(signed: Pick<Signed, "url"> & RequestInit) {
  const response = await fetch(signed.url, signed);
  const text = await response.text();
  return { status: response.status, headers: response.headers, text, ...(text.startsWith("{") && JSON.parse(text)) };
}
