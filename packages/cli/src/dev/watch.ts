import { once } from "node:events";
import { basename, relative } from "node:path";
import { watch } from "chokidar";

const SOURCES = /(\.([cm]?[jt]sx?|json|liquid)|^\.env)$/;
/** Editors save in several steps, and a checkout changes many files at once. */
const QUIET_MS = 100;

/** Calls back once after each burst of changes to the project's code, templates or `.env`. */
export async function watchProject(root: string, dataDir: string, onChange: (file: string) => void): Promise<void> {
  const ignored = (path: string): boolean =>
    path === dataDir || (path !== root && /^(node_modules$|\.(?!env$))/.test(basename(path)));
  let timer: NodeJS.Timeout | undefined;
  const watcher = watch(root, { ignored, ignoreInitial: true, ignorePermissionErrors: true });
  watcher.on("all", (_kind, path) => {
    if (!SOURCES.test(basename(path))) return;
    clearTimeout(timer);
    timer = setTimeout(() => onChange(relative(root, path)), QUIET_MS);
  });
  await once(watcher, "ready");
}
