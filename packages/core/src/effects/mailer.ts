import type { Effect } from "./effect.js";
import type { Mail } from "./mail.js";

export type Mailer = Effect<Mail>;
