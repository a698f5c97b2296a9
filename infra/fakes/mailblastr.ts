import { startMailApi, type FakeMailApi, type MailApiOptions } from "./mail-api.js";
import { resendError, resendWire } from "./resend.js";

/** Resend's shapes, without tags. */
export function startMailblastr(options: MailApiOptions = {}): Promise<FakeMailApi> {
  const resend = resendWire(new Map(), new Map());
  return startMailApi(
    {
      ...resend,
      async read(request) {
        const mails = await resend.read(request);
        if (mails?.some((mail) => mail.operationId)) throw new Error("Tags are not supported.");
        return mails?.map((mail) => ({ ...mail, operationId: mail.headers["X-Oncepost-Operation"] }));
      },
      refusals: { ...resend.refusals, defer: resendError(503, "service_unavailable", "Try again shortly.") },
      rateHeaders: false,
    },
    options,
  );
}
