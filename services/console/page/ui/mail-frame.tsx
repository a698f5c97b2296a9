import type { VNode } from "preact";

/**
 * A frame made from text inherits its parent's policy, and the console's forbids the inline styles that mail is made
 * of. So the mail goes one level down, into the fully sandboxed frame of mail.html, whose policy allows them alone.
 */
export function MailFrame({ html }: { html: string }): VNode {
  function fill(holder: Document | null): void {
    const frame = holder?.querySelector("iframe");
    if (!holder || !frame) return;
    const mail = holder.implementation.createHTMLDocument();
    mail.documentElement.innerHTML = html;
    // No policy governs a hint to connect early. And a link to a new window, which the sandbox refuses, does nothing.
    for (const element of mail.querySelectorAll("link, iframe")) element.remove();
    for (const link of mail.querySelectorAll("a, area")) {
      link.setAttribute("title", link.getAttribute("href") ?? "");
      link.setAttribute("href", "#");
      link.setAttribute("target", "_blank");
    }
    frame.srcdoc = mail.documentElement.outerHTML;
  }
  return (
    <iframe
      key={html}
      class="mail-frame"
      title="The mail as sent"
      src="mail.html"
      sandbox="allow-same-origin"
      onLoad={(event) => fill(event.currentTarget.contentDocument)}
    />
  );
}
