import "./lib/no-eval.js";
import { render, type VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ApiError } from "@oncepost/console/api/client";
import { api, session, signIn, signOut, token } from "./lib/api.js";
import { useLoad } from "./lib/load.js";
import { useSignal } from "./lib/signal.js";
import { Shell } from "./shell/shell.js";
import { SignIn } from "./shell/sign-in.js";
import { Loaded } from "./ui/content.js";

/** A link signs in by its fragment, which no server sees. It must not stay in the address bar or the history. */
function takeToken(): void {
  const secret = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!location.hash.startsWith("#token=")) return;
  location.replace("#/");
  if (secret) signIn(secret);
}

function App(): VNode {
  const secret = useSignal(token);
  const signedIn = useSignal(session);
  const [refusal, setRefusal] = useState<string>();
  useEffect(() => void (secret && setRefusal(undefined)), [secret]);

  async function refreshSession(): Promise<undefined> {
    if (!secret) return;
    try {
      const answer = await api().session({}, AbortSignal.timeout(10_000));
      if (token.value === secret) session.set(answer);
    } catch (error) {
      if (!(error instanceof ApiError && error.status === 401) || token.value !== secret) throw error;
      setRefusal("That token is not known here, or it was revoked.");
      signOut();
    }
  }
  const load = useLoad(refreshSession, secret, { every: 5000 });

  if (!secret) return <SignIn refusal={refusal} />;
  return signedIn ? <Shell key={secret} /> : <Loaded load={load}>{() => null}</Loaded>;
}

takeToken();
addEventListener("hashchange", takeToken);
render(<App />, document.body);
