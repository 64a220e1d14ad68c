import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { REASONS } from "../../src/core/reasons.js";
import { OPTION_NAMES } from "../../src/discovery/options.js";
import { Metrics } from "../../src/report/metrics.js";
import { ALIASES } from "../../src/io/settings/environment.js";

const found = (path: string, pattern: RegExp) =>
  [...readFileSync(path, "utf8").matchAll(pattern)].map(([, text]) => text);

const anchorOf = (title: string) =>
  title
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
const anchorsOf = (page: string) => found(page, /^#+ (.*)/gm).map(anchorOf);

test("the troubleshooting page has one entry for each reason code", () => {
  expect(found("docs/troubleshooting.md", /^\| `([a-z-]+)` \|/gm).sort()).toEqual(Object.keys(REASONS).sort());
});

test("the settings page names every setting, alias and member option", () => {
  const names = [...Object.entries(ALIASES).flat(2), ...OPTION_NAMES.map((name) => `mongo-k8s-sidecar/${name}`)];
  const documented = found("docs/settings.md", /`([^`]+)`/g);
  expect(names.filter((name) => !documented.includes(name))).toEqual([]);
});

test("the sidecar's metrics are exactly those that the docs list, and the alerts use no others", () => {
  const names = new Metrics().registry.getMetricsAsArray().map(({ name }) => name);
  expect(found("docs/operating.md", /`(mongo_sidecar_\w+)`/g).sort()).toEqual(names.sort());
  const all = [...names, ...found("docs/backups.md", /`(mongo_sidecar_\w+)`/g)];
  expect(all).toEqual(expect.arrayContaining(found("k8s-examples/alerts.yaml", /(mongo_sidecar_\w+)/g)));
});

test("links between the pages of the docs lead to a page, and to a heading on it", () => {
  const pages = ["README.md", "CHANGELOG.md", ...readdirSync("docs").map((name) => join("docs", name))];
  const dead = pages.flatMap((page) =>
    found(page, /\]\((?!https:)([^)]+)/g).filter((link) => {
      const [path, anchor] = link.split("#");
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
    }),
  );
  expect(dead).toEqual([]);
});

test("the pages and headings that the code, the chart, the scripts and the tests name exist", () => {
  const files = ["src", "k8s-examples", "scripts", "test"]
    .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
    .filter((path) => statSync(path).isFile());
  const references = files.flatMap((file) =>
    [...readFileSync(file, "utf8").matchAll(/(?:"([^"\n]+)" in )?(docs\/[\w-]+\.md)(?:#([\w-]+))?/g)].map(
      ([, title, page, anchor]) => ({ file, page, anchor: title ? anchorOf(title) : anchor }),
    ),
  );
  expect(references.length).toBeGreaterThan(20);
  expect(
    references.filter(({ page, anchor }) => !existsSync(page) || (anchor && !anchorsOf(page).includes(anchor))),
  ).toEqual([]);
});

test("the troubleshooting page names every alert", () => {
  expect(found("docs/troubleshooting.md", /`(Mongo[A-Z]\w+)`/g).sort()).toEqual(
    found("k8s-examples/alerts.yaml", /- alert: (\w+)/g).sort(),
  );
});
