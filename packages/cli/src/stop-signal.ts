/** Shorter than the 30 s after which Kubernetes and others kill a process. */
const SHUTDOWN_MS = 25_000;

/** Resolves on SIGINT or SIGTERM. A shutdown that then hangs is cut short: leases and offsets make that safe. */
export function stopSignal(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      setTimeout(() => process.exit(1), SHUTDOWN_MS).unref();
      resolve();
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}
