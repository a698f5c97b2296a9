/** Orders are numbered, and a phase of a run has a range of its own. */
export interface Orders {
  first: number;
  count: number;
}

export function numbers({ first, count }: Orders): number[] {
  return Array.from({ length: count }, (_, index) => first + index);
}

export function orderId(order: number): string {
  return `ord_${order}`;
}

/** The number of the order whose customer has this address. */
export function orderOf(address: string): number {
  return parseInt(address.slice("ord_".length));
}
