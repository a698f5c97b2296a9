import { defineSource } from "../define.js";
import { header, iso, textAt, type Field } from "../fields.js";
import type { SourceOptions } from "../provider.js";
import { sha256 } from "../read.js";
import { hmacScheme } from "../schemes/hmac.js";
import type { Delivery, Source } from "../source.js";

export interface ShopifyOptions<Payload = unknown> extends SourceOptions<Payload> {
  /** On a shared source, where the body names no shop: believe the shop-domain header, which is not signed. */
  trustShopHeader?: boolean;
}

/** Shopify's webhooks. A type is the topic, as in `orders/paid`. */
export function shopify<Payload = unknown>(options: ShopifyOptions<Payload> = {}): Source<Payload> {
  return defineSource(
    {
      name: "shopify",
      takes: ["trustShopHeader"],
      scheme: hmacScheme({ header: spellings("hmac-sha256"), encoding: "base64" }),
      id: headerField("webhook-id"),
      type,
      time: headerField("triggered-at"),
      resource: ["admin_graphql_api_id", "id", headerField("resource-id")],
      version: headerField("api-version"),
      // One change to an order comes as the same body under several topics.
      fingerprint: (_, delivery, topic) => `${sha256(delivery.body)} ${topic}`,
      accounts(payload, delivery) {
        const signed = shopsIn(payload);
        // A body that names its shop outright is never given to another.
        const named = textAt(payload, "shop_domain") ?? textAt(payload, "myshopify_domain");
        return options.trustShopHeader && !named ? [...signed, shopifyHeader(delivery, "shop-domain")] : signed;
      },
      headers: (draft) => ({
        "x-shopify-webhook-id": draft.id,
        "x-shopify-topic": draft.type,
        "x-shopify-triggered-at": iso(draft.time),
        "x-shopify-api-version": "2026-07",
      }),
      sample: ({ id, time }) => ({
        id: 820982911946154508n,
        admin_graphql_api_id: "gid://shopify/Order/820982911946154508",
        token: id,
        email: "ada@example.com",
        total_price: "42.00",
        updated_at: iso(time),
        order_status_url: "https://example.myshopify.com/548380009/orders/sample/authenticate",
      }),
    },
    options,
  );
}

/** The newer Events product drops the `X-`. */
function spellings(name: string): string[] {
  return [`x-shopify-${name}`, `shopify-${name}`];
}

function headerField(name: string): Field {
  return (_, delivery) => shopifyHeader(delivery, name);
}

function shopifyHeader(delivery: Delivery, name: string): string | undefined {
  return header(delivery, `x-shopify-${name}`) ?? header(delivery, `shopify-${name}`);
}

function type(_: unknown, delivery: Delivery): string | undefined {
  const [topic, action] = [shopifyHeader(delivery, "topic"), header(delivery, "shopify-action")];
  return topic && action ? `${topic}/${action}` : topic;
}

/**
 * What Shopify itself writes of the shop in a body: its number and its myshopify.com domain. A link's host counts
 * only on that domain, since a merchant chooses any other.
 */
function shopsIn(payload: unknown): (string | undefined)[] {
  const link = textAt(payload, "order_status_url") ?? textAt(payload, "abandoned_checkout_url") ?? "";
  const [, host, number] = /^https:\/\/([^/]+)\/(\d+(?=\/))?/.exec(link) ?? [];
  const fields = ["shop_domain", "myshopify_domain", "shop_id"].map((field) => textAt(payload, field));
  return [...fields, host?.endsWith(".myshopify.com") ? host : undefined, number];
}
