/* global document, location */
setInterval(async () => {
  const response = await fetch("/newest").catch(() => undefined);
  if (response?.ok && (await response.json()) !== document.body.dataset.newest) location.reload();
}, 1000);
