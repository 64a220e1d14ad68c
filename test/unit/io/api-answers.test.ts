// What the Kubernetes API's answers, refusals and silences are taken to say.
import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import { ClaimReader } from "../../../src/io/kube/claims.js";
import { KubernetesSource, listCluster } from "../../../src/io/kube/source.js";
import { Collection } from "../../../src/io/kube/collection.js";
import { ApiError } from "../../../src/io/kube/error.js";
import { onClock, systemError } from "../../support/fakes.js";
import { podManifest, statefulSetManifest } from "../../support/manifests.js";

const status = (code: number, retryAfterMs?: number) => new ApiError(code, `${code} no`, retryAfterMs);
const list = (...items) => ({ items, metadata: { resourceVersion: "7" } });
const FAILURES = [status(401), status(429), status(500), status(503), systemError("ECONNRESET")];

/** Answers from `answers`, which a test may change: by resource, or by "watch" and the resource. */
function apiWith(answers) {
  const [calls, watches] = [[], []];
  return {
    namespace: "db",
    answers,
    calls,
    watches,
    async call(resource: string, { query } = {}) {
      calls.push({ resource, ...query });
      const answer = answers[resource] ?? status(404);
      if (answer instanceof Error) throw answer;
      return structuredClone(await answer);
    },
    async open(resource: string, { query, signal }) {
      const stream = Object.assign(new PassThrough(), { socket: { setKeepAlive: (on) => (watch.keptAlive = on) } });
      const send = (type, object = {}) => stream.write(`${JSON.stringify({ type, object })}\n`);
      const watch = { resource, query, signal, send, end: () => stream.end(), keptAlive: false };
      watches.push(watch);
      if (answers[`watch ${resource}`]) throw answers[`watch ${resource}`];
      return stream;
    },
  };
}

describe("volume claims", () => {
  const FIRST = "persistentvolumeclaims/data-0";
  const BOUND = { metadata: { name: "data-0" }, spec: { volumeName: "pv" } };
  function claimsWith(answer, mounted = [], others = {}) {
    const api = apiWith({ [FIRST]: answer, ...others });
    const reader = new ClaimReader(api);
    return { api, read: (names = ["data-0"]) => reader.read(names, { pods: [{ claims: mounted }] }) };
  }

  test.each([
    [{}, { name: "", createdAt: 0, bound: false, restored: false, provisioned: false }],
    [
      { metadata: { name: "data-0", creationTimestamp: "1970-01-01T00:01:00Z" } },
      { name: "data-0", createdAt: 60_000 },
    ],
    [{ status: { phase: "Pending" } }, { bound: false }],
    [{ status: { phase: "Pending" }, spec: { volumeName: "pv" } }, { bound: true }],
    [{ status: { phase: "Lost" } }, { bound: true }],
    [{ spec: { dataSource: {} } }, { restored: true }],
    [{ spec: { dataSourceRef: {} } }, { restored: true }],
    [{ metadata: { annotations: { "volume.kubernetes.io/storage-provisioner": "csi" } } }, { provisioned: true }],
  ])("%j is read", async (claim, facts) => {
    expect(await claimsWith(claim).read()).toMatchObject({ kind: "known", found: [facts] });
  });

  test.each([
    [status(404), { kind: "known", found: [] }],
    [status(403), { kind: "forbidden" }],
    ...FAILURES.map((error) => [error, { kind: "unknown", detail: error.message }]),
  ])("only 404 is an absent claim, and only 403 a refusal: %s", async (error, claims) => {
    expect(await claimsWith(error).read()).toEqual(claims);
  });

  test("one failure among many makes them all unknown, and no more than eight are asked at once", async () => {
    const names = Array.from({ length: 20 }, (_, index) => `data-${index}`);
    const { api, read } = claimsWith(BOUND, [], { "persistentvolumeclaims/data-9": status(500) });
    expect([await read(names), api.calls.length]).toMatchObject([{ kind: "unknown" }, 16]);
  });

  test.each([
    ["a claim", BOUND, [], 1000],
    ["the absence of one that a pod mounts", status(404), ["data-0"], 1000],
    ["the absence of another", status(404), [], 60_000],
    ["a refusal", status(403), [], 60_000],
  ])(
    "%s is remembered for a limited time",
    onClock(async (advance, _name, answer, mounted, ms) => {
      const { api, read } = claimsWith(answer, mounted);
      const first = await read();
      api.answers[FIRST] = { metadata: { name: "new" } };
      await advance(ms - 1);
      expect(await read()).toEqual(first);
      await advance(1);
      expect(await read()).toMatchObject({ found: [{ name: "new" }] });
    }),
  );

  test("a failure is not remembered", async () => {
    const { api, read } = claimsWith(status(500));
    await read();
    api.answers[FIRST] = BOUND;
    expect(await read()).toMatchObject({ found: [{ name: "data-0" }] });
  });
});

describe("a watched list", () => {
  async function watched(advance, answers = {}) {
    const api = apiWith({ pods: list("a"), ...answers });
    const heard = [];
    const watcher = {
      concerns: ({ ours }) => ours,
      wake: () => heard.push("wake"),
      forbidden: (verb) => heard.push(verb),
    };
    const pods = new Collection(api, "pods", { labelSelector: "app" }, watcher);
    expect(await pods.read(false)).toEqual({ items: ["a"], listed: true });
    await advance(0);
    const listsAgain = async (afresh = false) => (await pods.read(afresh)).listed;
    return { api, pods, heard, listsAgain, watch: api.watches[0] };
  }

  test(
    "is watched from its own version, and trusted for a minute",
    onClock(async (advance) => {
      const { api, pods, watch, listsAgain } = await watched(advance);
      expect(api.calls).toEqual([{ resource: "pods", labelSelector: "app" }]);
      expect(watch).toMatchObject({
        query: { labelSelector: "app", watch: "true", resourceVersion: "7" },
        keptAlive: true,
      });
      await advance(59_999);
      expect([await pods.read(false), performance.now() - pods.listedAt]).toEqual([
        { items: ["a"], listed: false },
        59_999,
      ]);
      await advance(1);
      expect([await listsAgain(), await listsAgain(), await listsAgain(true), api.watches.length]).toEqual([
        true,
        false,
        true,
        1,
      ]);
    }),
  );

  test.each([
    ["an event about one of ours", 0, (watch) => watch.send("MODIFIED", { ours: true }), ["wake"], true, 1],
    ["an event about another", 0, (watch) => watch.send("MODIFIED"), [], false, 1],
    ["an error event", 1001, (watch) => watch.send("ERROR"), ["wake"], true, 2],
    ["the watch's end", 1001, (watch) => watch.end(), ["wake"], true, 2],
    ["the watch's end within a second", 999, (watch) => watch.end(), [], true, 1],
    ["the watch's end at one second", 1000, (watch) => watch.end(), [], true, 2],
    ["a watch that has not yet outlasted its limit", 629_999, () => {}, [], true, 1],
    ["a watch that the server never ends", 630_000, () => {}, ["wake"], true, 2],
  ])(
    "after %s",
    onClock(async (advance, _name, ms, happen, wakes, listed, watches) => {
      const { api, heard, watch, listsAgain } = await watched(advance);
      await advance(ms);
      happen(watch);
      await advance(0);
      expect([heard, await listsAgain(), api.watches.length]).toEqual([wakes, listed, watches]);
      if (watches === 2) expect(watch.signal.aborted).toBe(true);
    }),
  );

  test.each([
    ["announced", true, 1],
    ["not announced", false, 2],
  ])(
    "a change that was %s",
    onClock(async (advance, _name, ours, watches) => {
      const { api, pods, heard, watch, listsAgain } = await watched(advance);
      await advance(2000);
      watch.send("ADDED", { ours });
      await advance(0);
      api.answers.pods = list("a", "b");
      expect(await pods.read(true)).toEqual({ items: ["a", "b"], listed: true });
      await advance(0);
      expect([api.watches.length, watch.signal.aborted, heard.length, await listsAgain()]).toEqual([
        watches,
        !ours,
        Number(ours),
        false,
      ]);
    }),
  );

  test(
    "an event during a list is not lost",
    onClock(async (advance) => {
      const { api, pods, watch, listsAgain } = await watched(advance);
      let answer;
      api.answers.pods = new Promise((resolve) => (answer = resolve));
      const reading = pods.read(true);
      watch.send("ADDED", { ours: true });
      await advance(0);
      answer(list("b"));
      await reading;
      expect([watch.signal.aborted, await listsAgain()]).toEqual([false, true]);
    }),
  );

  test.each([
    [403, ["watch"], 60_000],
    [405, ["watch"], 60_000],
    [500, [], 1000],
  ])(
    "a watch that gets %i leaves every read to a list, and is tried again",
    onClock(async (advance, code, reported, ms) => {
      const { api, heard, listsAgain } = await watched(advance, { "watch pods": status(code) });
      await advance(ms - 1);
      expect([heard, await listsAgain(), api.watches.length]).toEqual([reported, true, 1]);
      await advance(1);
      expect([await listsAgain(), api.watches.length]).toEqual([true, 2]);
    }),
  );

  test.each([
    ["an answer that is no list", { kind: "Status" }, "not a list of pods", 1000],
    ["an error", status(500), "500", 1000],
    ["a request to wait", status(429, 5000), "429", 5000],
    ["a request to wait for an hour", status(429, 3_600_000), "429", 60_000],
  ])(
    "%s is never covered by the last list",
    onClock(async (advance, _name, answer, words, ms) => {
      const { api, pods, watch } = await watched(advance);
      api.answers.pods = answer;
      await expect(pods.read(true)).rejects.toThrow(words);
      expect(watch.signal.aborted).toBe(true);
      api.answers.pods = { items: ["b"] };
      await advance(ms - 1);
      await expect(pods.read(false)).rejects.toThrow(words);
      await advance(1);
      expect(await pods.read(false)).toEqual({ items: ["b"], listed: true });
      expect(api.watches[1].query.resourceVersion).toBe("0");
    }),
  );

  test(
    "once closed, it is not watched again",
    onClock(async (advance) => {
      const { api, pods, watch, listsAgain } = await watched(advance);
      pods.close();
      expect([watch.signal.aborted, await listsAgain(), api.watches.length]).toEqual([true, true, 1]);
    }),
  );
});

describe("the pods and their StatefulSets", () => {
  const SETTINGS = { podName: "mongo-0", domain: "cluster.local", requireReady: true };
  const SELECTOR = [{ key: "app", negated: false, values: ["mongo"] }];
  const pod = (name: string, fields = {}) => podManifest({ name, ip: "10.0.0.1", ...fields });
  const SET = statefulSetManifest("mongo", 2);
  const foreign = (name: string) =>
    statefulSetManifest(name, 1, {}, { template: { metadata: { labels: { app: "web" } } } });
  const USUAL = { pods: list(pod("mongo-0"), pod("mongo-1")), statefulsets: list(SET) };
  function sourceWith(answers = {}, settings = { selector: SELECTOR }, listens = true) {
    const api = apiWith({ ...USUAL, ...answers });
    const heard = [];
    const listener = { wake: () => heard.push("wake"), forbidden: (permission) => heard.push(permission) };
    const source = new KubernetesSource(api, { ...SETTINGS, ...settings }, listens ? listener : undefined);
    return { api, heard, source, read: async () => (await source.read(true)).discovery };
  }
  const unknown = (reason: string, words: RegExp) => ({
    kind: "unknown",
    reason,
    message: expect.stringMatching(words),
  });
  const UNAVAILABLE = unknown("api-unavailable", /cannot be read/);
  const FORBIDDEN = unknown("api-forbidden", /namespace db \(403 no\).*verbs: \[list, watch\]/);
  const WITH_SETS = { kind: "known", statefulSetsReadable: true, statefulSets: [{ name: "mongo", replicas: 2 }] };
  const WITHOUT_SETS = { kind: "known", statefulSetsReadable: false, statefulSets: [] };

  test.each([
    ["both are listed", {}, WITH_SETS, []],
    ["pods are refused", { pods: status(403), statefulsets: status(403) }, FORBIDDEN, []],
    ["the pods are no list", { pods: {} }, UNAVAILABLE, []],
    ["the StatefulSets are no list", { statefulsets: {} }, UNAVAILABLE, []],
    ...FAILURES.map((error) => [`pods fail with ${error.message}`, { pods: error }, UNAVAILABLE, []]),
    ...FAILURES.map((error) => [`StatefulSets fail with ${error.message}`, { statefulsets: error }, UNAVAILABLE, []]),
    ["StatefulSets are refused", { statefulsets: status(403) }, WITHOUT_SETS, ["list statefulsets"]],
    ["the server has no StatefulSets", { statefulsets: status(404) }, WITHOUT_SETS, ["list statefulsets"]],
    [
      "watches are refused",
      { "watch pods": status(403), "watch statefulsets": status(403) },
      WITH_SETS,
      ["watch pods", "watch statefulsets"],
    ],
    [
      "our own pod is not listed",
      { pods: list(pod("mongo-1")) },
      unknown("own-pod-missing", /app=mongo .*mongo-0\. Correct/),
      [],
    ],
    [
      "some StatefulSets are others'",
      {
        statefulsets: list(
          foreign("web"),
          {},
          { spec: {} },
          { spec: { template: {} } },
          foreign("mongo"),
          statefulSetManifest("reports", 0),
        ),
      },
      { statefulSets: [{ name: "mongo" }, { name: "reports" }] },
      [],
    ],
  ])(
    "when %s",
    onClock(async (advance, _name, answers, discovery, reported) => {
      const { source, heard } = sourceWith(answers);
      const listing = await source.read(false);
      await advance(0);
      expect([listing, heard]).toMatchObject([{ discovery, listed: true }, reported]);
    }),
  );

  test.each([
    ["pods", pod("mongo-1"), ["wake"], true],
    ["statefulsets", SET, ["wake"], true],
    ["statefulsets", foreign("mongo"), ["wake"], true],
    ["statefulsets", foreign("web"), [], false],
  ])(
    "after event number %#, a list that is partly from memory says so, and has the older time",
    onClock(async (advance, resource, object, wakes, again) => {
      const { api, source, heard } = sourceWith();
      const { listedAt, discovery } = await source.read(false);
      await advance(500);
      api.watches.find((watch) => watch.resource === resource).send("MODIFIED", object);
      await advance(0);
      const second = await source.read(false);
      expect([second, heard]).toEqual([{ discovery, listed: false, listedAt }, wakes]);
      expect(api.calls.slice(2).map((call) => call.resource)).toEqual(again ? [resource] : []);
      expect(second.discovery === discovery).toBe(!again);
      source.close();
      expect(api.watches.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    }),
  );

  test(
    "a failure keeps the time of the last list",
    onClock(async (advance) => {
      const { api, source } = sourceWith({ pods: status(500) }, { selector: SELECTOR }, false);
      expect((await source.read(false)).listedAt).toBe(-Infinity);
      await advance(1000);
      Object.assign(api.answers, USUAL, { statefulsets: status(403) });
      expect(await source.read(false)).toMatchObject({ discovery: WITHOUT_SETS, listedAt: performance.now() });
      await advance(1000);
      api.answers.pods = status(500);
      expect(await source.read(false)).toEqual({
        discovery: UNAVAILABLE,
        listed: true,
        listedAt: performance.now() - 1000,
      });
      expect([api.calls[0], api.watches]).toEqual([{ resource: "pods", labelSelector: "app=mongo" }, []]);
    }),
  );

  test(
    "a new refusal of StatefulSets is believed after 10 s without a break, and then asked about each minute",
    onClock(async (advance) => {
      const { api, read } = sourceWith();
      const REFUSING = unknown("api-unavailable", /StatefulSets: 403/);
      for (const [ms, answer, expected] of [
        [0, list(SET), WITH_SETS],
        [0, status(403), REFUSING],
        [9000, list(SET), WITH_SETS],
        [1000, status(403), REFUSING],
        [9999, status(403), REFUSING],
        [1, status(403), WITHOUT_SETS],
        [1000, list(SET), WITH_SETS],
        [0, status(403), REFUSING],
        [10_000, status(403), WITHOUT_SETS],
        [1000, status(403), WITHOUT_SETS],
        [59_999, list(SET), WITHOUT_SETS],
        [1, list(SET), WITH_SETS],
      ]) {
        await advance(ms);
        api.answers.statefulsets = answer;
        expect(await read()).toMatchObject(expected);
      }
    }),
  );

  test.each([
    [{ uid: "new", ip: "10.0.0.9" }, unknown("own-pod-missing", /force-deleted/)],
    [{ uid: "new" }, WITH_SETS],
    [{ ip: "10.0.0.9" }, WITH_SETS],
  ])(
    "when our own pod comes back with %j",
    onClock(async (_advance, fields, expected) => {
      const { api, read } = sourceWith();
      await read();
      api.answers.pods = list(pod("mongo-0", fields));
      expect([await read(), await read()]).toMatchObject([expected, expected]);
    }),
  );

  const UNDERIVED = unknown("own-pod-missing", /no pod mongo-0 with labels.*Set POD_NAME/);
  const MIXED = list(pod("other-0"), pod("mongo-0"));
  test.each([
    [
      "our StatefulSet's selector chooses, but no other StatefulSet's pod",
      { pods: list(pod("bare", { owner: "" }), ...MIXED.items) },
      { pods: [{ name: "bare" }, { name: "mongo-0" }] },
    ],
    [
      "our owner chooses, if that cannot be read",
      { pods: MIXED, statefulsets: status(403) },
      { pods: [{ name: "mongo-0" }] },
    ],
    ["nothing is guessed while StatefulSets fail", { statefulsets: status(500) }, UNAVAILABLE],
    ["another pod is not taken for ours", { pods: list({}, pod("mongo-1")) }, UNDERIVED],
    ["a pod without labels does not choose every pod", { pods: list({ metadata: { name: "mongo-0" } }) }, UNDERIVED],
  ])(
    "without a selector, %s",
    onClock(async (_advance, _name, answers, discovery) => {
      const { api, source } = sourceWith(answers, {});
      expect(await source.read(true)).toMatchObject({ discovery, listed: true });
      expect(api.calls[0]).toEqual({ resource: "pods", fieldSelector: "metadata.name=mongo-0" });
      source.close();
    }),
  );

  test("a failure before the first list has no time", async () => {
    expect(await sourceWith({ pods: status(500) }, {}).source.read(false)).toMatchObject({ listedAt: -Infinity });
  });

  test(
    "pods from memory stay known while StatefulSets are refused",
    onClock(async (advance) => {
      const { source } = sourceWith({ statefulsets: status(403) });
      await source.read(false);
      await advance(500);
      expect(await source.read(false)).toMatchObject({ discovery: WITHOUT_SETS, listed: false });
    }),
  );

  test("claims are read through the same API", async () => {
    const { source } = sourceWith({ "persistentvolumeclaims/data-0": status(403) });
    expect(await source.claims(["data-0"], { pods: [] })).toEqual({ kind: "forbidden" });
  });

  test.each([
    [{ statefulsets: list(SET, foreign("web")) }, WITH_SETS],
    [{ statefulsets: status(403) }, WITHOUT_SETS],
    [{ pods: status(403) }, FORBIDDEN],
    [{ pods: status(500) }, UNAVAILABLE],
  ])("listing number %# from outside the pods", async (answers, expected) => {
    const api = apiWith({ ...USUAL, ...answers });
    expect(await listCluster(api, SETTINGS, SELECTOR)).toMatchObject(expected);
    expect(api.calls[0]).toEqual({ resource: "pods", labelSelector: "app=mongo" });
  });
});
