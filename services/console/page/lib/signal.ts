import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside the tree, and redraws the components that use it. */
export class Signal<Value> {
  value: Value;
  readonly listeners = new Set<() => void>();

  constructor(value: Value) {
    this.value = value;
  }

  set(value: Value): void {
    if (value === this.value) return;
    this.value = value;
    for (const listener of this.listeners) listener();
  }
}

export function useSignal<Value>(signal: Signal<Value>): Value {
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const listener = (): void => redraw({});
    signal.listeners.add(listener);
    return () => void signal.listeners.delete(listener);
  }, [signal]);
  return signal.value;
}
