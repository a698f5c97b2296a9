import type { ComponentChildren, VNode } from "preact";
import type { RouteName } from "@oncepost/console/api/routes";
import type { Operation } from "@oncepost/console/api/search";
import type { WorkItem } from "@oncepost/console/api/work";
import { api, forbidden, manyTenants } from "../lib/api.js";
import { Facts } from "../ui/content.js";
import { Button, Field, type ButtonProps } from "../ui/controls.js";
import { Confirm, openDialog, Reason, type Fields } from "../ui/dialog.js";
import { allows } from "./bulk.js";

interface AskProps extends Pick<ButtonProps, "icon" | "look" | "whyNot"> {
  /** The route that it calls, which says who may. */
  route: RouteName;
  verb: string;
  title: string;
  confirm?: string;
  act: (field: Fields) => Promise<unknown>;
  children: ComponentChildren;
}

/** A button that says what it is about to do, and does it once confirmed. */
export function Ask({ route, verb, title, confirm = verb, act, children, whyNot, ...button }: AskProps): VNode {
  const ask = (): void =>
    openDialog(
      <Confirm title={title} confirm={confirm} act={act}>
        {children}
      </Confirm>,
    );
  return (
    <Button {...button} whyNot={forbidden(route) || whyNot} onClick={ask}>
      {verb}…
    </Button>
  );
}

type Subject = Pick<Operation, "id" | "tenant" | "address" | "reason">;

/** A dialog covers the row that opened it, and several rows may share a rule and a key. */
function Which({ of: { id, tenant, address, reason } }: { of: Subject }): VNode {
  return <Facts of={{ Tenant: manyTenants() && tenant, To: address, Cause: reason, Id: id }} />;
}

function whyNoRetry({ state }: Operation): string | false {
  if (state === "accepted") return "The provider took it. Sending it again is a second copy.";
  if (state === "unknown") return "It may have gone out. Settle it first.";
  if (state === "skipped") return "Its rule or a guard said no. Replay its event to ask again.";
  return !allows(state, "retry") && "It is still on its way.";
}

function whyNoCopy({ state, kind, eventId }: Operation): string | false {
  if (kind !== "email") return "Only an email can be sent twice.";
  if (eventId === null) return "Another system sent it, so there is no event to render it from.";
  return state !== "accepted" && "Only an email that was sent can have a second copy.";
}

export function OperationActions({ operation }: { operation: Operation }): VNode {
  const { id, state, rule, key, address } = operation;
  const what = `${rule} for ${key}`;
  const optional = (field: Fields): { id: string; reason?: string } => ({ id, reason: field("reason") || undefined });
  return (
    <>
      {state === "unknown" && <Settle of={operation} what={what} />}
      <Ask
        route="retry"
        verb="Retry"
        title={`Retry ${what}`}
        whyNot={whyNoRetry(operation)}
        act={(field) => api().retry(optional(field))}
      >
        <Which of={operation} />
        <p>It goes back into the queue. Its rule and the suppression list are asked again before it is sent.</p>
        <Reason optional />
      </Ask>
      {allows(state, "cancel") && (
        <Ask
          route="cancel"
          verb="Cancel"
          confirm="Cancel it"
          title={`Cancel ${what}`}
          act={(field) => api().cancel(optional(field))}
        >
          <Which of={operation} />
          <p>It will not be sent, and nor will the steps that follow it. You can retry it later.</p>
          <Reason optional />
        </Ask>
      )}
      <Ask
        route="sendCopy"
        verb="Second copy"
        confirm="Send a second copy"
        title={`Send a second copy of ${what}`}
        whyNot={whyNoCopy(operation)}
        act={(field) => api().sendCopy({ id, reason: field("reason") })}
      >
        <p>
          This email was already sent{address && ` to ${address}`}. The copy is rendered afresh, and goes to the address
          that the record has now.
        </p>
        <Reason />
      </Ask>
    </>
  );
}

export function Settle({ of, what }: { of: Subject; what: string }): VNode {
  const act = (field: Fields): Promise<unknown> =>
    api().settle({
      id: of.id,
      sent: field("sent") === "yes",
      providerId: field("providerId") || undefined,
      reason: field("reason"),
    });
  return (
    <Ask route="settle" verb="Settle" title={`Settle ${what}`} act={act}>
      <Which of={of} />
      <p>The provider never said whether it took this. Look in the provider's own log, then say what you found.</p>
      <label>
        <input type="radio" name="sent" value="yes" required /> It went out
      </label>
      <label>
        <input type="radio" name="sent" value="no" /> It did not go out: mark it failed, so that it can be retried
      </label>
      <Field label="Provider's message id (optional)">
        <input name="providerId" autocomplete="off" />
      </Field>
      <Reason />
    </Ask>
  );
}

export function Dismiss({ letter }: { letter: WorkItem }): VNode {
  const { id, rule, label } = letter;
  return (
    <Ask
      route="dismissDeadLetter"
      verb="Dismiss"
      title={`Dismiss ${rule ? `${rule} for ` : ""}${label}`}
      act={(field) => api().dismissDeadLetter({ id, reason: field("reason") })}
    >
      <Which of={letter} />
      <p>It leaves the list, and nothing is sent for it.</p>
      <Reason />
    </Ask>
  );
}
