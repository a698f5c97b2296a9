import { once } from "node:events";
import { connect, createServer, type Server, type Socket } from "node:net";
import { LOOPBACK } from "../stack/ports.js";

/** Postgres's simple query `commit`, as it goes over the wire. */
const COMMIT = Buffer.from("Q\0\0\0\x0bcommit\0", "latin1");

/** A TCP relay on loopback between the services and one of the drill's servers, whose connections can be cut. */
export class Wire {
  readonly port: number;
  /** Asked at each COMMIT. Its connection is cut `before` the server hears it, or `after`, when the answer is due. */
  onCommit: (() => "before" | "after" | undefined) | undefined;
  readonly #server: Server;
  readonly #clients = new Set<Socket>();

  static async open(port: number, serverPort: number): Promise<Wire> {
    const wire = new Wire(port, serverPort);
    await once(wire.#server.listen(port, LOOPBACK), "listening");
    return wire;
  }

  private constructor(port: number, serverPort: number) {
    this.port = port;
    this.#server = createServer({ noDelay: true }, (client) =>
      this.#relay(client, connect({ host: LOOPBACK, port: serverPort, noDelay: true })),
    );
  }

  /** Resets every connection, and says how many there were. */
  cut(): number {
    const clients = [...this.#clients];
    for (const client of clients) client.resetAndDestroy();
    return clients.length;
  }

  async close(): Promise<void> {
    const closed = once(this.#server.close(), "close");
    for (const client of this.#clients) client.destroy();
    await closed;
  }

  #relay(client: Socket, server: Socket): void {
    this.#clients.add(client);
    client.on("close", () => this.#clients.delete(client));
    client.on("error", () => undefined).on("close", () => server.destroySoon());
    server.on("error", () => undefined).on("close", () => client.destroySoon());
    server.pipe(client);
    client.on("data", (bytes) => {
      const cut = this.onCommit && bytes.includes(COMMIT) ? this.onCommit() : undefined;
      if (cut === "before") return void client.destroy();
      if (cut === "after") {
        const hangUp = (): void => void client.destroy();
        server.unpipe(client).on("data", hangUp).resume();
      }
      server.write(bytes);
    });
  }
}
