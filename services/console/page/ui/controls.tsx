import type { ComponentChildren, VNode } from "preact";
import { useId, useState } from "preact/hooks";
import { Icon, type IconName } from "./icon.js";

export interface ButtonProps {
  children?: ComponentChildren;
  icon?: IconName;
  /** Names a button that shows only its icon. */
  label?: string;
  look?: "primary" | "plain";
  /** Why it cannot be used. There is no way to disable a button without saying why. */
  whyNot?: string | false | null;
  /** Without it, the button submits its form. */
  onClick?: () => void;
}

export function Button({ children, icon, label, look, whyNot, onClick }: ButtonProps): VNode {
  const id = useId();
  // Not `disabled`, which would put the reason out of the keyboard's reach.
  return (
    <span class="hindered">
      <button
        type={onClick ? "button" : "submit"}
        class={`button ${look ?? ""}`}
        title={label}
        aria-label={label}
        aria-disabled={Boolean(whyNot)}
        aria-describedby={whyNot ? id : undefined}
        onClick={(event) => (whyNot ? event.preventDefault() : onClick?.())}
      >
        {icon && <Icon name={icon} />}
        {children}
      </button>
      {whyNot && (
        <span role="tooltip" id={id}>
          {whyNot}
        </span>
      )}
    </span>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ComponentChildren }): VNode {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
      {hint && <small>{hint}</small>}
    </label>
  );
}

interface SelectProps {
  name?: string;
  label?: string;
  options: readonly string[];
  /** What choosing nothing means. Without it, one must be chosen. */
  blank?: string;
  value?: string;
  onChange?: (value: string) => void;
}

export function Select({ name, label, options, blank, value, onChange }: SelectProps): VNode {
  // A link may name something that has left the config since.
  const all = value && !options.includes(value) ? [...options, value] : options;
  return (
    <select
      name={name}
      aria-label={label}
      value={onChange && (value ?? "")}
      onChange={(event) => onChange?.(event.currentTarget.value)}
    >
      {blank && <option value="">{blank}</option>}
      {all.map((option) => (
        <option key={option}>{option}</option>
      ))}
    </select>
  );
}

interface TabsProps<Value> {
  label: string;
  options: readonly (readonly [value: Value, text: string])[];
  value: Value;
  onChange: (value: Value) => void;
}

export function Tabs<Value>({ label, options, value, onChange }: TabsProps<Value>): VNode {
  return (
    <div class="tabs" role="group" aria-label={label}>
      {options.map(([option, text]) => (
        <button key={text} type="button" aria-pressed={option === value} onClick={() => onChange(option)}>
          {text}
        </button>
      ))}
    </div>
  );
}

/** An id that a click copies. Browsers give the clipboard only to HTTPS and loopback pages. */
export function Copy({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState(false);
  if (!isSecureContext) return <code>{text}</code>;
  return (
    <button
      type="button"
      class="copy"
      title={copied ? "Copied" : "Copy"}
      onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    >
      <code>{text}</code>
      <Icon name={copied ? "check" : "copy"} />
    </button>
  );
}
