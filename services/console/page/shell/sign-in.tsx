import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { signIn } from "../lib/api.js";
import { Notice } from "../ui/content.js";
import { Button, Field } from "../ui/controls.js";
import { fieldsOf } from "../ui/dialog.js";

export function Brand(): VNode {
  return (
    <span class="brand">
      <img src="icon.svg" alt="" width={26} height={26} />
      Oncepost
    </span>
  );
}

export function SignIn({ refusal }: { refusal?: string }): VNode {
  const [malformed, setMalformed] = useState(false);
  const problem = malformed ? "That has spaces or characters that no token has. Paste the token alone." : refusal;
  return (
    <main class="sign-in">
      <form
        class="card stack"
        onSubmit={(event) => {
          event.preventDefault();
          const secret = fieldsOf(event.currentTarget)("token");
          if (/^[!-~]+$/.test(secret)) signIn(secret);
          else setMalformed(true);
        }}
      >
        <Brand />
        <div>
          <h1>Sign in</h1>
          <p class="muted">See why each email was sent, or not.</p>
        </div>
        {problem && <Notice tone="bad">{problem}</Notice>}
        <Field label="Token">
          <input name="token" type="password" required autofocus autocomplete="current-password" />
        </Field>
        <Button look="primary">Sign in</Button>
        <small>
          <code>oncepost dev</code> prints a link that signs in. Elsewhere, ask an operator to run{" "}
          <code>oncepost tokens create</code>.
        </small>
      </form>
    </main>
  );
}
