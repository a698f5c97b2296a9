import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import express, { type RequestHandler } from "express";

const LOCKED = "default-src 'none'; base-uri 'none'; form-action 'none'";
const PAGE_POLICY = [
  LOCKED,
  ...["script", "style", "font", "img", "connect", "frame"].map((kind) => `${kind}-src 'self'`),
  "frame-ancestors 'none'",
].join("; ");
/** For the page that holds a mail's HTML: its own styles and embedded pictures, and no request of any kind. */
const MAIL_POLICY = `${LOCKED}; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'self'`;

/** The web page's files. They need no token, since all data comes from the API. */
export function servePage(): RequestHandler {
  return express.static(fileURLToPath(new URL("../dist/page", import.meta.url)), {
    setHeaders(response, path) {
      response.setHeader("content-security-policy", basename(path) === "mail.html" ? MAIL_POLICY : PAGE_POLICY);
      response.setHeader("x-content-type-options", "nosniff");
      response.setHeader("x-dns-prefetch-control", "off");
      response.setHeader("referrer-policy", "no-referrer");
      response.setHeader("cache-control", "no-cache");
    },
  });
}
