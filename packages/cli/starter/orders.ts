import { records } from "oncepost";

export interface Order {
  id: string;
  state: "pending" | "paid" | "canceled";
  email: string;
  name: string;
  currency: string;
  /** In minor units, such as cents. */
  total: number;
}

// Samples, to start with. Load your own orders here, or with records.sql(…) or records.http(…).
const samples: Order[] = [
  { id: "1001", state: "paid", email: "first@example.com", name: "First Customer", currency: "usd", total: 4200 },
  { id: "1002", state: "paid", email: "second@example.com", name: "Second Customer", currency: "eur", total: 1999 },
  { id: "1003", state: "canceled", email: "third@example.com", name: "Third Customer", currency: "usd", total: 500 },
];

export const orders = records.many(async (ids) => samples.filter((order) => ids.includes(order.id)));
