export { custom } from "./custom.js";
export { mailblastr } from "./mailblastr.js";
export { mailgun } from "./mailgun.js";
export { postmark } from "./postmark.js";
export { resend } from "./resend.js";
export { sendgrid } from "./sendgrid.js";
export { ses } from "./ses.js";
export { smtp } from "./smtp.js";
