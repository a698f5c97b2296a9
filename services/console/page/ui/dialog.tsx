import { cloneElement, type ComponentChildren, type VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../lib/load.js";
import { Signal, useSignal } from "../lib/signal.js";
import { Notice } from "./content.js";
import { Button, Field } from "./controls.js";

/** The open dialog stands apart from the row that opened it, which may be gone after the next refresh. */
const opened = new Signal<VNode | null>(null);
let openings = 0;
addEventListener("hashchange", closeDialog);

export function openDialog(dialog: VNode): void {
  // A key of its own, so that it inherits no state from the dialog that it replaces.
  opened.set(cloneElement(dialog, { key: ++openings }));
}

export function closeDialog(): void {
  // Closing it the browser's way gives the focus back to what opened it.
  document.querySelector("dialog")?.close();
}

export const OpenDialog = (): VNode | null => useSignal(opened);

export function Dialog({
  title,
  wide,
  children,
}: {
  title: string;
  wide?: boolean;
  children: ComponentChildren;
}): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    dialog.current?.showModal();
    dialog.current?.querySelector<HTMLElement>("input, select, textarea")?.focus();
  }, []);
  return (
    <dialog ref={dialog} class={wide ? "wide" : ""} aria-label={title} onClose={() => opened.set(null)}>
      <header>
        <h2>{title}</h2>
        <Button look="plain" icon="close" label="Close this dialog" onClick={closeDialog} />
      </header>
      <div class="stack">{children}</div>
    </dialog>
  );
}

/** Gives the text of a form's field. */
export type Fields = (name: string) => string;

export function fieldsOf(form: HTMLFormElement): Fields {
  const data = new FormData(form);
  return (name) => String(data.get(name) ?? "").trim();
}

interface FormProps {
  /** The text of the button that does it. */
  confirm: string;
  whyNot?: string | false;
  act: (field: Fields) => Promise<unknown>;
  children: ComponentChildren;
}

/** A dialog's form. It cannot be submitted twice at once, and shows a refusal in place. */
export function Form({ confirm, whyNot, act, children }: FormProps): VNode {
  const action = useAction();
  return (
    <form
      class="stack"
      onSubmit={(event) => {
        event.preventDefault();
        if (!whyNot) action.run(() => act(fieldsOf(event.currentTarget)));
      }}
    >
      {children}
      {action.error && <Notice tone="bad">{action.error}</Notice>}
      <footer class="row">
        <Button onClick={closeDialog}>Close</Button>
        <Button look="primary" whyNot={whyNot || (action.busy && "Waiting for the answer.")}>
          {confirm}
        </Button>
      </footer>
    </form>
  );
}

/** A dialog that does one thing, and closes when it is done, unless another has taken its place. */
export function Confirm({ title, act, ...form }: FormProps & { title: string }): VNode {
  async function actAndClose(field: Fields): Promise<void> {
    const self = opened.value;
    await act(field);
    if (opened.value === self) closeDialog();
  }
  return (
    <Dialog title={title}>
      <Form {...form} act={actAndClose} />
    </Dialog>
  );
}

export function Reason({ optional }: { optional?: boolean }): VNode {
  return (
    <Field label={optional ? "Reason (optional)" : "Reason"} hint="Goes into the audit trail with your name.">
      <input name="reason" required={!optional} autocomplete="off" />
    </Field>
  );
}
