// Loaded into each of Oncepost's threads. It names the thread for /proc, and with BENCH_PROFILE set,
// SIGUSR2 starts and stops a CPU profile.
import { writeFileSync } from "node:fs";
import { BroadcastChannel, isMainThread, workerData } from "node:worker_threads";

const name = isMainThread ? process.argv[2] : workerData;
if (!isMainThread && typeof name === "string") writeFileSync("/proc/thread-self/comm", name);

if (process.env.BENCH_PROFILE) {
  const { Session } = await import("node:inspector/promises");
  const channel = new BroadcastChannel("profile").unref();
  const session = new Session();
  let running = false;
  let parts = 0;

  const toggle = async () => {
    running = !running;
    if (running) {
      session.connect();
      await session.post("Profiler.enable");
      return session.post("Profiler.start");
    }
    const { profile } = await session.post("Profiler.stop");
    session.disconnect();
    writeFileSync(`${process.env.BENCH_PROFILE}.${name}.${process.pid}.${++parts}.cpuprofile`, JSON.stringify(profile));
  };

  if (!isMainThread) channel.onmessage = toggle;
  else process.on("SIGUSR2", () => channel.postMessage("toggle"));
}
