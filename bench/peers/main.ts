// One process of a peer: takes Stripe's webhooks on plain node:http, and hands each verified event to the queue.
import { createServer } from "node:http";
import type { Form } from "../harness/contenders.ts";
import type { StartPeer } from "./peer.ts";
import { readEvent, slimmed } from "./stripe.ts";

const [name, form, role, payload, port] = process.argv.slice(2);
const { start }: { start: StartPeer } = await import(`./${name}.ts`);
const enqueue = await start({ form: form as Form, works: role !== "receiver" });

createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  const chunks: Buffer[] = [];
  const answer = (status: number): void => void response.writeHead(status, { "content-length": 0 }).end();
  request.on("data", (chunk: Buffer) => chunks.push(chunk));
  request.on("end", () => {
    if (request.url === "/readyz") return answer(200);
    const event = readEvent(Buffer.concat(chunks), String(request.headers["stripe-signature"]));
    if (!event) return answer(401);
    enqueue(payload === "slim" ? slimmed(event) : event).then(
      () => answer(200),
      (error: unknown) => {
        console.error(error);
        answer(503);
      },
    );
  });
}).listen({ port: Number(port), host: "127.0.0.1", backlog: 4096 });
