import { z } from "zod";

// Otherwise zod tries `new Function` for its first schema, which the page's policy forbids.
z.config({ jitless: true });
