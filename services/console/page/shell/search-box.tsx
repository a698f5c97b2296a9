import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { eventFilter, operationFilter } from "@oncepost/console/api/search";
import { go, type Query } from "../lib/route.js";
import { choicesFor } from "../pages/filters.js";
import { Icon } from "../ui/icon.js";

const FIELDS = Object.keys({ ...operationFilter, ...eventFilter }).filter((field) => field !== "q");

/** Takes the `field:value` terms out of the text. What is left is the thing to find. */
function parse(text: string): Query {
  const query: Query = {};
  const rest = text.replace(new RegExp(`(?<=^|\\s)(${FIELDS.join("|")}):(\\S+)`, "g"), (_, field, value) => {
    query[field] = value;
    return "";
  });
  return { ...query, q: rest.trim() };
}

function completions(text: string): string[] {
  const word = text.split(" ").at(-1) ?? "";
  const terms = FIELDS.flatMap((field) => choicesFor(field)?.map((value) => `${field}:${value}`) ?? `${field}:`);
  return terms.filter((term) => word && term.startsWith(word)).map((term) => text + term.slice(word.length));
}

/** One thing goes straight to its timeline. With filters, it is a search. */
export function SearchBox({ onSearch }: { onSearch: () => void }): VNode {
  const [text, setText] = useState("");
  function submit(): void {
    const query = parse(text);
    const filters = Object.keys(query).filter((field) => field !== "q");
    const ofEvents = filters.some((field) => !(field in operationFilter));
    go(filters.length === 0 && query.q ? "/timeline" : "/search", { ...query, view: ofEvents ? "events" : undefined });
    document.querySelector("main")?.focus();
    setText("");
    onSearch();
  }
  return (
    <form
      class="searchbox"
      role="search"
      onSubmit={(event) => {
        event.preventDefault();
        submit();
      }}
    >
      <Icon name="search" />
      <input
        id="search"
        aria-label="Find anything"
        placeholder="Address, order, event or message id, or state:failed"
        list="completions"
        autocomplete="off"
        autocapitalize="none"
        spellcheck={false}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Escape" && event.currentTarget.blur()}
      />
      <kbd>/</kbd>
      <datalist id="completions">
        {completions(text).map((value) => (
          <option key={value} value={value} />
        ))}
      </datalist>
    </form>
  );
}
