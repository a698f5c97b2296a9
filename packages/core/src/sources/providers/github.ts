import { defineSource } from "../define.js";
import { at, header, textAt } from "../fields.js";
import type { SourceOptions } from "../provider.js";
import { sha256 } from "../read.js";
import { hmacScheme } from "../schemes/hmac.js";
import type { Delivery, Source } from "../source.js";

/** GitHub's repository, organization and app webhooks. A type is the event and its action, as in `issues.opened`. */
export function github<Payload = unknown>(options: SourceOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "github",
      scheme: hmacScheme({ header: "x-hub-signature-256", prefix: "sha256=" }),
      id: { header: "x-github-delivery" },
      type,
      resource: ["repository.id", "organization.id", "installation.id"],
      version: { header: "x-github-enterprise-version" },
      fingerprint: (_, delivery) => sha256(delivery.body),
      accounts: (event) => [at(event, "installation", "id")],
      headers: (draft) => ({ "x-github-delivery": draft.id, "x-github-event": draft.type.replace(/\..*/, "") }),
      sample: ({ id, type }) => ({
        action: /\.(.*)/.exec(type)?.[1],
        // GitHub signs only the body, so two samples must differ in it to count as two events.
        sample_id: id,
        repository: { id: 1296269, full_name: "example/shop" },
        sender: { id: 1, login: "ada" },
      }),
    },
    options,
  );
}

function type(payload: unknown, delivery: Delivery): string | undefined {
  const [event, action] = [header(delivery, "x-github-event"), textAt(payload, "action")];
  return event && action ? `${event}.${action}` : event;
}
