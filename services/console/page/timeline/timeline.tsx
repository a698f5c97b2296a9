import type { VNode } from "preact";
import { api } from "../lib/api.js";
import { capital, count, mailOf } from "../lib/format.js";
import { useLoad } from "../lib/load.js";
import { href, refine, type Query } from "../lib/route.js";
import { feedbackTone } from "../lib/tones.js";
import { Badge, Card, Empty, Loaded, Notice, Page, Time } from "../ui/content.js";
import { Button } from "../ui/controls.js";
import { Icon } from "../ui/icon.js";
import { Details } from "./details.js";
import { History } from "./history.js";
import { storyOf, type Story } from "./story.js";
import { entriesBehind, verdictsOf, type Verdict } from "./verdicts.js";

export function Timeline({ query: { q = "", tenant, focus } }: { query: Query }): VNode {
  const load = useLoad(() => api().timeline({ q, tenant }), [q, tenant]);
  const story = load.data;
  // An id of ours says nothing to a person.
  const title =
    story?.operations.find(({ id }) => id === q)?.key ?? story?.events.find(({ id }) => id === q)?.resource ?? q;
  return (
    <Page title={title || "Timeline"}>
      <Loaded load={load}>{(story) => <Told story={storyOf(story)} q={q} focus={focus} />}</Loaded>
    </Page>
  );
}

function Told({ story, q, focus }: { story: Story; q: string; focus?: string }): VNode {
  const verdicts = verdictsOf(story);
  const focused = verdicts.find(({ id }) => id === focus);
  const shown = focused ?? verdicts.find(({ id }) => id.startsWith(q)) ?? verdicts[0];
  return (
    <>
      {story.suppressions.map(({ tenant, address, category, cause, since }) => (
        <Notice key={`${tenant} ${address} ${category}`} tone="warn">
          <strong>{address ?? "This address"} is suppressed</strong> for {mailOf(category)} from {tenant} ({cause},{" "}
          <Time at={since} />
          ).
        </Notice>
      ))}
      {story.truncated && (
        <Notice tone="warn">
          Only the newest events and operations are here. <a href={href("/search", { q })}>Search</a> lists them all.
        </Notice>
      )}
      {shown ? (
        <>
          <ul class="card verdicts" aria-label="What happened, and why">
            {verdicts.map((verdict) => (
              <Answer key={verdict.id} verdict={verdict} shown={verdict === shown && verdicts.length > 1} />
            ))}
          </ul>
          <div class="timeline">
            <Card
              title={focused && verdicts.length > 1 ? "History of the selected" : "History"}
              aside={
                focused && verdicts.length > 1 ? (
                  <Button onClick={() => refine({ focus: "" })}>Show everything</Button>
                ) : (
                  <small>
                    {count(story.events.length, "event")}, {count(story.operations.length, "operation")}
                  </small>
                )
              }
            >
              <History story={story} entries={focused ? entriesBehind(story, focused) : story.entries} />
            </Card>
            <Details key={shown.id} verdict={shown} story={story} />
          </div>
        </>
      ) : (
        <Card>
          <Empty
            icon="search"
            title="Nothing is known by this name"
            action={<a href={href("/")}>See lag and rejected deliveries</a>}
          >
            It must match an address, record, key or id in full. An address is known only once a rule has admitted mail
            to it, so try the order's id too. A webhook that was rejected, or is still in Kafka, is not here.
          </Empty>
        </Card>
      )}
    </>
  );
}

function Answer({ verdict, shown }: { verdict: Verdict; shown: boolean }): VNode {
  const { id, at, tone, icon, answer, subject, why, feedback } = verdict;
  return (
    <li class={`${tone} ${shown ? "shown" : ""}`}>
      <span class="disc">
        <Icon name={icon} />
      </span>
      <div>
        <button aria-pressed={shown} onClick={() => refine({ focus: id })}>
          <strong>{answer}:</strong> {subject}
        </button>
        <p>{why}</p>
      </div>
      <div class="row">
        {feedback.map((kind) => (
          <Badge key={kind} tone={feedbackTone(kind)}>
            {capital(kind)}
          </Badge>
        ))}
        <small>
          <Time at={at} />
        </small>
      </div>
    </li>
  );
}
