export default async function teardown() {
  await globalThis.oncepostStack?.stop();
}
