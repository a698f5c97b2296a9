import { styleText } from "node:util";
import { plain } from "../operator/output.js";
import { count, type Finding } from "./finding.js";

const COLORS = { ok: "green", warning: "yellow", failure: "red", skipped: "dim" } as const;
const SECRET_VARIABLE = /(SECRET|KEY|TOKEN|PASSWORD|PASS)S?(_(?!FILE$)|$)/i;
const URL_PASSWORD = /(?<=:\/\/[^\s/:]*:)\S+(?=@)/g;

type Line = Finding & { check: string };

export function report(areas: Record<string, Finding[]>, json = false): { ok: boolean; text: string } {
  const hide = secretHider();
  const findings = Object.entries(areas).flatMap(([check, found]) =>
    found.map((one): Line => ({ check, ...one, message: hide(one.message) })),
  );
  const total = (status: Finding["status"]): number => findings.filter((one) => one.status === status).length;
  const ok = total("failure") === 0;
  if (json) return { ok, text: JSON.stringify({ ok, findings }, null, 2) };
  const summary = `${count(total("failure"), "failure")}, ${count(total("warning"), "warning")}.`;
  return { ok, text: [...findings.map(show), "", summary].join("\n") };
}

function show({ check, status, message, fix }: Line): string {
  const text = plain(fix ? `${message}\n→ ${fix}` : message).replaceAll("\n", `\n${" ".repeat(20)}`);
  return `${styleText(COLORS[status], status.padEnd(9))}${check.padEnd(11)}${text}`;
}

/** Our own messages hold no secret, but some findings quote the user's code or a server. */
function secretHider(): (text: string) => string {
  const secrets = Object.entries(process.env)
    .flatMap(([name, value = ""]) => (SECRET_VARIABLE.test(name) ? [value.trim()] : []))
    // A short one, such as "true", would garble every message.
    .filter(({ length }) => length >= 6)
    .sort((one, other) => other.length - one.length);
  return (text) =>
    secrets.reduce((rest, secret) => rest.replaceAll(secret, "[secret]"), text).replace(URL_PASSWORD, "[secret]");
}
