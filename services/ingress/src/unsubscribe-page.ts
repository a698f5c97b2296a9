import { hash } from "node:crypto";

export interface Page {
  status: number;
  html: string;
}

interface List {
  sender: string | undefined;
  category: string;
}

const STYLE = `
:root { color-scheme: light dark; font: 17px/1.55 system-ui, sans-serif }
body { margin: 0; min-height: 90vh; display: grid; place-items: center; background: light-dark(#f5f4f1, #16171a) }
main { max-width: 24rem; margin: 1rem; padding: 2rem; border-radius: 14px; overflow-wrap: anywhere;
  background: light-dark(#fff, #212328); border: 1px solid #8883 }
h1 { margin: 0 0 .6rem; font-size: 1.35rem; line-height: 1.25 }
p { margin: 0; opacity: .85 }
button { margin-top: 1.5rem; width: 100%; padding: .7rem; border: 0; border-radius: 9px; font: inherit; font-weight: 600;
  color: #fff; background: #2a55d4; cursor: pointer }
button:focus-visible { outline: 3px solid #2a55d480; outline-offset: 2px }`;

/** The link is a credential, so it goes to no cache, no other site and no search engine. */
export const PAGE_HEADERS = {
  "content-security-policy": `default-src 'none'; style-src 'sha256-${hash("sha256", STYLE, "base64")}'; form-action 'self'; frame-ancestors 'none'`,
  "cache-control": "no-store",
  "referrer-policy": "no-referrer",
  "x-robots-tag": "noindex",
};

const OTHER_MAIL = "Other mail, such as receipts, will still reach you.";

export const pages = {
  ask: (list: List): Page =>
    page(200, "Unsubscribe?", `You will stop getting ${name(list)}. ${OTHER_MAIL}`, "Unsubscribe"),
  done: (list: List): Page => page(200, "You are unsubscribed", `You will get no more ${name(list)}. ${OTHER_MAIL}`),
  invalid: (): Page =>
    page(
      404,
      "This link does not work",
      "It may have been cut short. Try the link in the newest email, and use all of it.",
    ),
  unavailable: (): Page =>
    page(503, "You are not unsubscribed yet", "We could not save your request just now.", "Try again"),
};

function name({ sender, category }: List): string {
  return `“${category.replace(/[-_.]/g, " ")}” emails${sender ? ` from ${sender}` : ""}`;
}

function page(status: number, title: string, text: string, button?: string): Page {
  const escaped = text.replace(/[&<>]/g, (found) => `&#${found.charCodeAt(0)};`);
  const form =
    button && `<form method="post"><button name="List-Unsubscribe" value="One-Click">${button}</button></form>`;
  const html = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${STYLE}</style>
<main><h1>${title}</h1><p>${escaped}</p>${form ?? ""}</main>
</html>
`;
  return { status, html };
}
