import { createHash } from "node:crypto";
import { once } from "node:events";
import { realpathSync, rmSync } from "node:fs";
import { connect, createServer, type NetConnectOpts } from "node:net";

/** A lock is a listening socket, so the kernel frees it however its holder dies. */
function socketOf(folder: string): string {
  const name = `oncepost-${createHash("sha256").update(realpathSync(folder)).digest("hex").slice(0, 32)}`;
  return process.platform === "linux" ? `\0${name}` : `/tmp/${name}`;
}

export async function isListening(address: NetConnectOpts): Promise<boolean> {
  const socket = connect(address);
  try {
    await once(socket, "connect");
    return true;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

export function isLocked(folder: string): Promise<boolean> {
  return isListening({ path: socketOf(folder) });
}

/** Takes a folder's lock and gives the function that releases it, or nothing if it is taken. */
export async function tryLock(folder: string): Promise<(() => void) | undefined> {
  const path = socketOf(folder);
  // Outside Linux the socket is a file, which a killed holder leaves behind.
  if (path.startsWith("/") && !(await isLocked(folder))) rmSync(path, { force: true });
  const server = createServer((socket) => socket.destroy()).unref();
  try {
    await once(server.listen(path), "listening");
    return () => void server.close();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return undefined;
    throw error;
  }
}
