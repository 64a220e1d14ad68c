// Tests what the Kubernetes API's answers, refusals and failures are taken to mean for volume claims, watches, pods and StatefulSets.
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
const nameOf = (error) => (error instanceof ApiError ? `HTTP ${parseInt(error.message)}` : error.message);

/** A fake API that replies from `answers`, which a test may change. A key is a resource, or "watch" followed by a resource. */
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
    [
      "with no fields is read as not bound, not restored from a snapshot, and not made by a provisioner",
      {},
      { name: "", createdAt: 0, bound: false, restored: false, provisioned: false },
    ],
    [
      "is read with its name and its creation time",
      { metadata: { name: "data-0", creationTimestamp: "1970-01-01T00:01:00Z" } },
      { name: "data-0", createdAt: 60_000 },
    ],
    ["that is Pending is read as not bound to a volume", { status: { phase: "Pending" } }, { bound: false }],
    [
      "that is Pending but has a volumeName is read as bound to a volume",
      { status: { phase: "Pending" }, spec: { volumeName: "pv" } },
      { bound: true },
    ],
    ["whose phase is Lost is read as bound to a volume", { status: { phase: "Lost" } }, { bound: true }],
    [
      "with a dataSource is read as restored from a snapshot or another volume",
      { spec: { dataSource: {} } },
      { restored: true },
    ],
    [
      "with a dataSourceRef is read as restored from a snapshot or another volume",
      { spec: { dataSourceRef: {} } },
      { restored: true },
    ],
    [
      "with the storage-provisioner annotation is read as made by a provisioner",
      { metadata: { annotations: { "volume.kubernetes.io/storage-provisioner": "csi" } } },
      { provisioned: true },
    ],
  ])("a PersistentVolumeClaim %s", async (_name, claim, facts) => {
    expect(await claimsWith(claim).read()).toMatchObject({ kind: "known", found: [facts] });
  });

  test.each([
    ["HTTP 404, the sidecar concludes that the claim does not exist", status(404), { kind: "known", found: [] }],
    ["HTTP 403, the sidecar concludes that its Role may not read claims", status(403), { kind: "forbidden" }],
    ...FAILURES.map((error) => [
      `${nameOf(error)}, the sidecar draws no conclusion about whether the claim exists`,
      error,
      { kind: "unknown", detail: error.message },
    ]),
  ])("when the request for a volume claim fails with %s", async (_name, error, claims) => {
    expect(await claimsWith(error).read()).toEqual(claims);
  });

  test("volume claims are read in batches of eight, and if one request fails, the state of all the claims is reported as unknown", async () => {
    const names = Array.from({ length: 20 }, (_, index) => `data-${index}`);
    const { api, read } = claimsWith(BOUND, [], { "persistentvolumeclaims/data-9": status(500) });
    expect([await read(names), api.calls.length]).toMatchObject([{ kind: "unknown" }, 16]);
  });

  test.each([
    ["a volume claim is cached for a second", BOUND, [], 1000],
    ["the absence of a volume claim that a pod mounts is cached for a second", status(404), ["data-0"], 1000],
    ["the absence of a volume claim that no pod mounts is cached for a minute", status(404), [], 60_000],
    ["an HTTP 403 in reply to reading a volume claim is cached for a minute", status(403), [], 60_000],
  ])(
    "%s",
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

  test("a failure to read a volume claim is not cached", async () => {
    const { api, read } = claimsWith(status(500));
    await read();
    api.answers[FIRST] = BOUND;
    expect(await read()).toMatchObject({ found: [{ name: "data-0" }] });
  });
});

describe("a watched list", () => {
  async function watched(advance, answers = {}) {
    const api = apiWith({ pods: list("a"), ...answers });
    const notifications = [];
    const watcher = {
      isRelevant: ({ ours }) => ours,
      wake: () => notifications.push("wake"),
      forbidden: (verb) => notifications.push(verb),
    };
    const pods = new Collection(api, "pods", { labelSelector: "app" }, watcher);
    expect(await pods.read(false)).toEqual({ items: ["a"], listed: true });
    await advance(0);
    const listsAgain = async (afresh = false) => (await pods.read(afresh)).listed;
    return { api, pods, notifications, listsAgain, watch: api.watches[0] };
  }

  test(
    "a list of pods is watched from its resourceVersion, and is reused for a minute while no event arrives",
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
    [
      "a watch event about a pod that matters to the replica set wakes the reconcile loop, and the pods are listed again",
      0,
      (watch) => watch.send("MODIFIED", { ours: true }),
      ["wake"],
      true,
      1,
    ],
    [
      "a watch event about a pod that does not matter to the replica set neither wakes the reconcile loop nor has the pods listed again",
      0,
      (watch) => watch.send("MODIFIED"),
      [],
      false,
      1,
    ],
    [
      "an ERROR event on a watch of pods wakes the reconcile loop, and leads to a new list and a new watch",
      1001,
      (watch) => watch.send("ERROR"),
      ["wake"],
      true,
      2,
    ],
    [
      "a watch of pods that ends after more than a second wakes the reconcile loop, and is opened again",
      1001,
      (watch) => watch.end(),
      ["wake"],
      true,
      2,
    ],
    [
      "a watch of pods that ends within a second does not wake the reconcile loop, and is not opened again yet",
      999,
      (watch) => watch.end(),
      [],
      true,
      1,
    ],
    [
      "a watch of pods that ends after exactly one second does not wake the reconcile loop, but is opened again when the pods are next read",
      1000,
      (watch) => watch.end(),
      [],
      true,
      2,
    ],
    [
      "a watch of pods that the API server does not end is kept open until 30 s after its timeoutSeconds",
      629_999,
      () => {},
      [],
      true,
      1,
    ],
    [
      "a watch of pods that the API server never ends is replaced 30 s after its timeoutSeconds",
      630_000,
      () => {},
      ["wake"],
      true,
      2,
    ],
  ])(
    "%s",
    onClock(async (advance, _name, ms, happen, wakes, listed, watches) => {
      const { api, notifications, watch, listsAgain } = await watched(advance);
      await advance(ms);
      happen(watch);
      await advance(0);
      expect([notifications, await listsAgain(), api.watches.length]).toEqual([wakes, listed, watches]);
      if (watches === 2) expect(watch.signal.aborted).toBe(true);
    }),
  );

  test.each([
    ["is kept when a new list shows a change that the watch reported", true, 1],
    ["is replaced when a new list shows a change that the watch did not report", false, 2],
  ])(
    "a watch on pods %s",
    onClock(async (advance, _name, ours, watches) => {
      const { api, pods, notifications, watch, listsAgain } = await watched(advance);
      await advance(2000);
      watch.send("ADDED", { ours });
      await advance(0);
      api.answers.pods = list("a", "b");
      expect(await pods.read(true)).toEqual({ items: ["a", "b"], listed: true });
      await advance(0);
      expect([api.watches.length, watch.signal.aborted, notifications.length, await listsAgain()]).toEqual([
        watches,
        !ours,
        Number(ours),
        false,
      ]);
    }),
  );

  test(
    "a watch event that arrives while the pods are being listed has the pods listed once more",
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
    "after a watch of pods fails with HTTP %i, the sidecar lists the pods each time that it needs them, until the watch is tried again",
    onClock(async (advance, code, reported, ms) => {
      const { api, notifications, listsAgain } = await watched(advance, { "watch pods": status(code) });
      await advance(ms - 1);
      expect([notifications, await listsAgain(), api.watches.length]).toEqual([reported, true, 1]);
      await advance(1);
      expect([await listsAgain(), api.watches.length]).toEqual([true, 2]);
    }),
  );

  test.each([
    ["an answer that is not a list", { kind: "Status" }, "not a list of pods", 1000],
    ["HTTP 500", status(500), "500", 1000],
    ["HTTP 429 with a Retry-After of 5 s", status(429, 5000), "429", 5000],
    ["HTTP 429 with a Retry-After of an hour", status(429, 3_600_000), "429", 60_000],
  ])(
    "after a request to list pods gets %s, reading the pods fails until the request is retried, and never gives the outdated list",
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
    "once the sidecar closes its cached list of pods, it aborts the watch of pods, and opens no new watch",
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
    const notifications = [];
    const listener = {
      wake: () => notifications.push("wake"),
      forbidden: (permission) => notifications.push(permission),
    };
    const source = new KubernetesSource(api, { ...SETTINGS, ...settings }, listens ? listener : undefined);
    return { api, notifications, source, read: async () => (await source.read(true)).discovery };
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
    [
      "the sidecar finds the replica set's pods and StatefulSet when both pods and StatefulSets can be listed",
      {},
      WITH_SETS,
      [],
    ],
    [
      "an HTTP 403 for listing pods is reported as api-forbidden, with the RBAC rule to add",
      { pods: status(403), statefulsets: status(403) },
      FORBIDDEN,
      [],
    ],
    [
      "the Kubernetes API is reported as unavailable when its answer for pods is not a list",
      { pods: {} },
      UNAVAILABLE,
      [],
    ],
    [
      "the Kubernetes API is reported as unavailable when its answer for StatefulSets is not a list",
      { statefulsets: {} },
      UNAVAILABLE,
      [],
    ],
    ...FAILURES.map((error) => [
      `the Kubernetes API is reported as unavailable when listing pods fails with ${nameOf(error)}`,
      { pods: error },
      UNAVAILABLE,
      [],
    ]),
    ...FAILURES.map((error) => [
      `the Kubernetes API is reported as unavailable when listing StatefulSets fails with ${nameOf(error)}`,
      { statefulsets: error },
      UNAVAILABLE,
      [],
    ]),
    [
      "an HTTP 403 for listing StatefulSets is reported as a missing permission, and the sidecar works from the pods alone",
      { statefulsets: status(403) },
      WITHOUT_SETS,
      ["list statefulsets"],
    ],
    [
      "an HTTP 404 for listing StatefulSets is reported as a missing permission, and the sidecar works from the pods alone",
      { statefulsets: status(404) },
      WITHOUT_SETS,
      ["list statefulsets"],
    ],
    [
      "an HTTP 403 for watching is reported as a missing permission, and the sidecar still finds pods and StatefulSets by listing them",
      { "watch pods": status(403), "watch statefulsets": status(403) },
      WITH_SETS,
      ["watch pods", "watch statefulsets"],
    ],
    [
      "the sidecar does not use the list of pods, and says to correct the label selector, when that selector misses its own pod",
      { pods: list(pod("mongo-1")) },
      unknown("own-pod-missing", /app=mongo .*mongo-0\. Correct/),
      [],
    ],
    [
      "StatefulSets that neither own a listed pod nor match the label selector are not taken to be part of the replica set",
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
    "%s",
    onClock(async (advance, _name, answers, discovery, reported) => {
      const { source, notifications } = sourceWith(answers);
      const listing = await source.read(false);
      await advance(0);
      expect([listing, notifications]).toMatchObject([{ discovery, listed: true }, reported]);
    }),
  );

  test.each([
    ["one of the set's pods, only the pods are listed again", "pods", pod("mongo-1"), ["wake"], true],
    ["the set's StatefulSet, only the StatefulSets are listed again", "statefulsets", SET, ["wake"], true],
    [
      "the pods' own StatefulSet, whose template has new labels, only the StatefulSets are listed again",
      "statefulsets",
      foreign("mongo"),
      ["wake"],
      true,
    ],
    ["an unrelated StatefulSet, nothing is listed again", "statefulsets", foreign("web"), [], false],
  ])(
    "after a watch event about %s, and the sidecar still reports the time of its last complete listing",
    onClock(async (advance, _name, resource, object, wakes, again) => {
      const { api, source, notifications } = sourceWith();
      const { listedAt, discovery } = await source.read(false);
      await advance(500);
      api.watches.find((watch) => watch.resource === resource).send("MODIFIED", object);
      await advance(0);
      const second = await source.read(false);
      expect([second, notifications]).toEqual([{ discovery, listed: false, listedAt }, wakes]);
      expect(api.calls.slice(2).map((call) => call.resource)).toEqual(again ? [resource] : []);
      expect(second.discovery === discovery).toBe(!again);
      source.close();
      expect(api.watches.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    }),
  );

  test(
    "a failure to list the pods reports the time of the last successful list",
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
    "the sidecar works from the pods alone only after listing StatefulSets has got HTTP 403 for 10 s without a break, and then retries each minute",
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
    [
      "a new uid and a new IP, the sidecar reports that its pod has been force-deleted",
      { uid: "new", ip: "10.0.0.9" },
      unknown("own-pod-missing", /force-deleted/),
    ],
    ["a new uid and the same IP, the sidecar does not take its pod to be force-deleted", { uid: "new" }, WITH_SETS],
    ["the same uid and a new IP, the sidecar does not take its pod to be force-deleted", { ip: "10.0.0.9" }, WITH_SETS],
  ])(
    "when the sidecar's own pod name is listed with %s",
    onClock(async (_advance, _name, fields, expected) => {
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
      "the selector of the sidecar's StatefulSet picks the replica set's pods, but pods that another StatefulSet owns are left out",
      { pods: list(pod("bare", { owner: "" }), ...MIXED.items) },
      { pods: [{ name: "bare" }, { name: "mongo-0" }] },
    ],
    [
      "the replica set is the pods with the same owner as the sidecar's pod, if RBAC forbids listing StatefulSets",
      { pods: MIXED, statefulsets: status(403) },
      { pods: [{ name: "mongo-0" }] },
    ],
    [
      "no label selector for the replica set's pods is guessed while listing StatefulSets fails",
      { statefulsets: status(500) },
      UNAVAILABLE,
    ],
    [
      "no label selector for the replica set's pods is derived from a pod other than the sidecar's own",
      { pods: list({}, pod("mongo-1")) },
      UNDERIVED,
    ],
    [
      "a sidecar whose pod has no labels does not select every pod",
      { pods: list({ metadata: { name: "mongo-0" } }) },
      UNDERIVED,
    ],
  ])(
    "without MONGO_SIDECAR_POD_LABELS, %s",
    onClock(async (_advance, _name, answers, discovery) => {
      const { api, source } = sourceWith(answers, {});
      expect(await source.read(true)).toMatchObject({ discovery, listed: true });
      expect(api.calls[0]).toEqual({ resource: "pods", fieldSelector: "metadata.name=mongo-0" });
      source.close();
    }),
  );

  test("an API failure before the first successful list reports that the pods have never been listed", async () => {
    expect(await sourceWith({ pods: status(500) }, {}).source.read(false)).toMatchObject({ listedAt: -Infinity });
  });

  test(
    "the cached list of pods is still used while listing StatefulSets is forbidden",
    onClock(async (advance) => {
      const { source } = sourceWith({ statefulsets: status(403) });
      await source.read(false);
      await advance(500);
      expect(await source.read(false)).toMatchObject({ discovery: WITHOUT_SETS, listed: false });
    }),
  );

  test("the sidecar reads volume claims through the same Kubernetes API client as pods", async () => {
    const { source } = sourceWith({ "persistentvolumeclaims/data-0": status(403) });
    expect(await source.claims(["data-0"], { pods: [] })).toEqual({ kind: "forbidden" });
  });

  test.each([
    ["leaves out unrelated StatefulSets", { statefulsets: list(SET, foreign("web")) }, WITH_SETS],
    ["goes on without StatefulSets if RBAC forbids listing them", { statefulsets: status(403) }, WITHOUT_SETS],
    ["reports api-forbidden if RBAC forbids listing pods", { pods: status(403) }, FORBIDDEN],
    ["reports api-unavailable if listing pods fails", { pods: status(500) }, UNAVAILABLE],
  ])(
    "a command that lists the replica set's pods and StatefulSets from outside those pods %s",
    async (_name, answers, expected) => {
      const api = apiWith({ ...USUAL, ...answers });
      expect(await listCluster(api, SETTINGS, SELECTOR)).toMatchObject(expected);
      expect(api.calls[0]).toEqual({ resource: "pods", labelSelector: "app=mongo" });
    },
  );
});
