import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { jest } from "@jest/globals";
import { Liquid } from "liquidjs";
import { openTemplates } from "./templates.js";

const root = mkdtempSync(join(tmpdir(), "templates-"));
afterAll(() => rmSync(root, { recursive: true }));

function open(files) {
  const folder = mkdtempSync(join(root, "t"));
  for (const [path, text] of Object.entries({ "m.subject": "s", "m.text": "t", ...files })) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, `${path}.liquid`), text);
  }
  return openTemplates(folder);
}

function render(templates, { record = {}, locale = "en-US", timeZone = "UTC", tenant = {}, event = {} } = {}) {
  const input = { record, event, steps: {}, tenant: { name: "shop", ...tenant }, recipient: { locale, timeZone } };
  return (templates.render ? templates : open(templates)).render("m", input);
}
const text = (source, input?) => render({ "m.text": source }, input).text.replace(/[\u00a0\u202f]/g, " ");

describe("escaping", () => {
  const record = { name: `<b>&"'`, note: "a<\nb" };
  const escaped = "&lt;b&gt;&amp;&#34;&#39;";

  test("only HTML is escaped", () => {
    const source = "{{ record.name }}";
    const parts = render({ "m.subject": source, "m.text": source, "m.html": source }, { record });
    expect(parts).toMatchObject({ subject: record.name, text: record.name, html: escaped });
  });

  test.each([
    "{% echo record.name %}",
    "{% cycle record.name %}",
    "{{ record.name | escape }}",
    "{{ record.name | escape_once }}",
    "{{ record.name | xml_escape }}",
    "{% capture x %}{{ record.name }}{% endcapture %}{{ x }}",
    "{% render 'part', x: record.name %}",
    "{{ record.missing | default: record.name }}",
  ])("%s escapes exactly once", (source) => {
    expect(render({ "m.html": source, part: "{{ x }}" }, { record }).html).toBe(escaped);
  });

  test("line breaks can become markup, and nothing else can", () => {
    expect(render({ "m.html": "{{ record.note | newline_to_br }}" }, { record }).html).toBe("a&lt;<br>\nb");
    expect(() => open({ "m.html": "{{ record.name | raw }}" }).check("m")).toThrow(/m\.html\.liquid.*raw/);
  });

  test("a value is never read as Liquid", () => {
    expect(text("{{ record.name }}", { record: { name: "{{ tenant.name }}" } })).toBe("{{ tenant.name }}");
  });
});

test("a name may end like a locale, and a tenant's null part replaces nothing", () => {
  expect(() => open({ "invoice.due.subject": "s", "invoice.due.text": "t" }).check("invoice.due")).not.toThrow();
  const tenant = { templates: { m: { subject: "own", text: null } } };
  expect(render({}, { tenant })).toMatchObject({ subject: "own", text: "t" });
});

describe("mistakes", () => {
  test("an undefined variable names itself, its file and its line", () => {
    expect(() => text("\n{{ record.nmae }}")).toThrow(/m\.text\.liquid.*undefined variable: record\.nmae.*line:2/);
    expect(() => text("{{ record }}")).toThrow("an object cannot be printed");
    expect(text("{% if record.note %}x{% endif %}{{ record.none }}", { record: { none: null } })).toBe("");
  });

  test.each([
    [{ "m.text": "{% if %}" }, "m.text.liquid"],
    [{ "m.fr.html": "{{ 1 | nope }}" }, "nope"],
    [{ "m.html": "{% layout 'gone' %}" }, 'no layout or partial "gone"'],
    [{ "m.text": "{% render '../outside' %}" }, "no layout or partial"],
  ])("%j is found before any mail", (files, message) => {
    expect(() => open(files).check("m")).toThrow(message);
  });

  test("a missing template, and a file that is not UTF-8, are named", () => {
    expect(() => open({}).check("other")).toThrow("other.subject.liquid");
    expect(() => open({ "m.text": Buffer.from("Grüße", "latin1") })).toThrow(/m\.text\.liquid cannot be read as UTF-8/);
  });

  test("a tenant's settings and secrets cannot be read", () => {
    const tenant = { settings: { token: "x" }, variables: { phone: "1" } };
    expect(text("{{ tenant | json }}", { tenant })).toBe('{"name":"shop","phone":"1"}');
  });

  test("a tenant's endless template is stopped", () => {
    const tenant = { templates: { m: { text: "{% for i in (1..99999999999) %}x{% endfor %}" } } };
    expect(() => text("", { tenant })).toThrow("limit");
  });
});

test("a file saved on Windows renders the same, with the same version", () => {
  expect(render({ "m.text": "\ufeffa\r\nb" })).toEqual(render({ "m.text": "a\nb" }));
});

test("each part finds its own layout, and partials see the variables", () => {
  const parts = render({
    "m.text": "{% layout 'base' %}hi",
    "m.html": "{% layout 'base.html' %}{% block body %}hi{% endblock %}",
    "base.text": "{% block %}{% endblock %} - {% render 'parts/footer' %}",
    "base.html": "<p>{% block body %}{% endblock %}</p>{% render 'parts/footer' %}",
    "parts/footer": "{{ tenant.name }}",
  });
  expect(parts).toMatchObject({ text: "hi - shop", html: "<p>hi</p>shop" });
});

test("each file falls back from region to language to the default", () => {
  const templates = open({
    "m.pt.subject": "assunto",
    "m.pt-BR.text": "oi {% render 'bye' %}",
    bye: "bye",
    "bye.pt": "tchau",
  });
  expect(render(templates, { locale: "pt-BR" })).toMatchObject({ subject: "assunto", text: "oi tchau" });
  expect(render(templates, { locale: "pt-PT" })).toMatchObject({ subject: "assunto", text: "t" });
  expect(render(templates, { locale: "de" })).toMatchObject({ subject: "s", text: "t" });
});

test("a tenant's text replaces a part for that tenant alone, and changes the version", () => {
  const templates = open({ "m.fr.subject": "objet" });
  const own = render(templates, { locale: "fr", tenant: { templates: { m: { subject: "own" } } } });
  const common = render(templates, { locale: "fr" });
  expect([own.subject, own.text, common.subject]).toEqual(["own", "t", "objet"]);
  expect(own.version).not.toBe(common.version);
});

describe("a tenant's own text", () => {
  afterEach(() => jest.restoreAllMocks());
  const files = {
    "m.html": "{% layout 'base' %}m",
    base: "[{% block %}{% endblock %}]",
    "n.subject": "s",
    "n.text": "t",
  };

  test("is all that is parsed for it, and only once however often it is given", () => {
    const templates = open(files);
    const checkAll = (overrides?) => ["m", "n"].forEach((name) => templates.check(name, overrides));
    checkAll();
    const spies = [jest.spyOn(Liquid.prototype, "parse"), jest.spyOn(Liquid.prototype, "analyzeSync")];
    const given = [1, 2, 3].map(() => ({ base: { html: "own {% block %}{% endblock %}" } }));
    given.forEach(checkAll);
    expect(spies.map((spy) => spy.mock.calls.length)).toEqual([1, 1]);
  });

  test("reaches the templates that use it as a layout, or as a partial that a variable names", () => {
    const templates = open({ ...files, "m.text": "{% render record.part %}", sign: "ours" });
    const own = (mark) => ({ base: { html: `${mark}{% block %}{% endblock %}` }, sign: { text: mark } });
    const mails = [undefined, own("a"), own("b"), undefined].map((overrides) =>
      render(templates, { record: { part: "sign" }, tenant: { templates: overrides } }),
    );
    expect(mails.map(({ html, text }) => `${html} ${text}`)).toEqual(["[m] ours", "am a", "bm b", "[m] ours"]);
    expect(new Set(mails.map(({ version }) => version)).size).toBe(3);
    expect(() => templates.check("m", { base: { html: "{% render 'gone' %}" } })).toThrow('partial "gone"');
  });

  test("may supply what the folder lacks", () => {
    const templates = open({ "m.text": "{% render 'sign' %}" });
    expect(render(templates, { tenant: { templates: { sign: { text: "own" } } } }).text).toBe("own");
    expect(() => templates.check("m")).toThrow('partial "sign"');
  });

  test("is under the time limit inside a shared template, which alone has none", () => {
    const templates = open({ "m.text": "{% render 'sign' %}", sign: "ours" });
    let now = 0;
    jest.spyOn(performance, "now").mockImplementation(() => (now += 3000));
    expect(() => render(templates, { tenant: { templates: { sign: { text: "own" } } } })).toThrow("render limit");
    expect(render(templates).text).toBe("ours");
  });
});

test("the version follows a layout, and not another template", () => {
  const version = (files) => render({ base: "a", "other.subject": "a", ...files }).version;
  expect(version({ base: "b" })).not.toBe(version({}));
  expect(version({ "other.subject": "b" })).toBe(version({}));
});

test("the payload is parsed only for a template that reads it", () => {
  let reads = 0;
  const event = new (class {
    id = "evt_1";
    get data() {
      return { n: ++reads };
    }
  })();
  expect([text("{{ event.id }}", { event }), reads]).toEqual(["evt_1", 0]);
  expect(text("{{ event.data.n }}", { event })).toBe("1");
});

test.each([
  [123450, "usd", "en-US", "$1,234.50"],
  [1200, "USD", "en-US", "$12.00"],
  [-5, "eur", "de", "-0,05 €"],
  [1250, "jpy", "en-US", "¥1,250"],
  [1250, "kwd", "en-US", "KWD 1.250"],
  [50000, "isk", "en-US", "ISK 500"],
  [50050, "isk", "en-US", "ISK 500.50"],
  [500, "mga", "en-US", "MGA 500"],
  ["1250", "usd", "en-US", "$12.50"],
  [123456789012345678901n, "usd", "en-US", "$1,234,567,890,123,456,789.01"],
])("money: %p %s in %s", (total, currency, locale, expected) => {
  expect(text("{{ record.total | money: record.currency }}", { record: { total, currency }, locale })).toBe(expected);
});

test.each([
  ["{{ 12.5 | money: 'usd' }}", "whole number"],
  ["{{ nil | money: 'usd' }}", "whole number"],
  ["{{ 1250 | money }}", "currency"],
  ["{{ '01/02/2027' | date }}", "ISO 8601"],
  ["{{ nil | date }}", "ISO 8601"],
  ["{{ 0 | date: 'lnog' }}", "date takes"],
])("%s is refused", (source, message) => {
  expect(() => text(source)).toThrow(message);
});

test.each([
  [new Date("2027-03-01T02:30:00Z"), "date", "February 28, 2027"],
  [1803868200, "date: 'medium', 'short'", "Feb 28, 2027, 9:30 PM"],
  [1803868200000, "date: '%Y-%m-%d %H:%M'", "2027-02-28 21:30"],
  ["2027-03-01 02:30:00+00", "date: 'none', 'short'", "9:30 PM"],
  ["2027-03-01", "date", "March 1, 2027"],
  ["2027-03-01T02:30", "date: '%H:%M'", "02:30"],
])("%p | %s in New York", (at, filter, expected) => {
  expect(text(`{{ record.at | ${filter} }}`, { record: { at }, timeZone: "America/New_York" })).toBe(expected);
});

test("a date is in the recipient's language", () => {
  expect(text("{{ '2027-03-01' | date }}", { locale: "de" })).toBe("1. März 2027");
});
