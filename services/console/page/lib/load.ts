import { useEffect, useRef, useState } from "preact/hooks";
import { describe } from "./api.js";
import { Signal, useSignal } from "./signal.js";

export interface Load<Data> {
  data?: Data;
  error?: string;
  reload: () => void;
}

const REFRESH_MS = 3000;

/** Counts the changes made from this page, so that every live view shows them at once. */
const changes = new Signal(0);
export const noteChange = (): void => changes.set(changes.value + 1);

interface Options<Data> {
  /** Milliseconds to the next refresh, or false to load once. */
  every?: number | false | ((data?: Data) => number | false);
  /** Keeps what is shown from moving, as while rows are selected. */
  hold?: boolean;
}

/** Loads again whenever `inputs` change, and keeps the result fresh while the tab is in view. */
export function useLoad<Data>(
  fetch: () => Promise<Data>,
  inputs: unknown,
  { every = REFRESH_MS, hold = false }: Options<Data> = {},
): Load<Data> {
  const key = JSON.stringify(inputs);
  const [state, setState] = useState<{ key?: string; data?: Data; error?: string }>({});
  const [reloads, setReloads] = useState(0);
  const changed = useSignal(changes);

  useEffect(() => {
    if (hold) return;
    let current = true;
    let timer: number | undefined;
    function schedule(data?: Data): void {
      const delay = typeof every === "function" ? every(data) : every;
      if (delay) timer = window.setTimeout(() => (document.hidden ? schedule(data) : void load()), delay);
    }
    async function load(): Promise<void> {
      const result: typeof state = await fetch().then(
        (data) => ({ data, error: undefined }),
        (error) => ({ error: describe(error) }),
      );
      if (!current) return;
      setState((last) => ({ ...(last.key === key && last), ...result, key }));
      schedule(result.data);
    }
    void load();
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [key, hold, reloads, every !== false && changed]);

  return { ...(state.key === key && state), reload: () => setReloads(reloads + 1) };
}

export interface Action {
  busy: boolean;
  error?: string;
  run: (act: () => Promise<unknown>) => void;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, "run">>({ busy: false });
  // State lags a render behind, which is long enough for a double click to send a second copy twice.
  const running = useRef(false);
  function run(act: () => Promise<unknown>): void {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    void act()
      .then(() => undefined, describe)
      .then((error) => {
        running.current = false;
        setState({ busy: false, error });
        noteChange();
      });
  }
  return { ...state, run };
}
