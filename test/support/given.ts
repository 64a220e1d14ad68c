// A notation that states a planner test in one line:
//   given("0:primary 1:secondary 2:down").pod(2, "terminating").after("46s").expect("remove 2", "stuck-terminating")
//
// Each word of the notation is `ordinal:state`, followed by marks after commas. The states "fresh" (mongod has no configuration)
// and "outside" (mongod has a configuration, but is not in it) are pods that are not members. The ordinal "x" is a member outside
// Kubernetes. The marks are: spare (the sidecar has withheld the member's vote), novote, lag, hidden, priority=N, tag, uncounted
// (MongoDB does not count the member's vote yet), stuck (the member's durable position is behind the others'), deaf (the member's
// heartbeats do not reach the primary), and up=N (seconds of uptime).
import { expect, test } from "vitest";
import { plainMember } from "../../src/core/configuration.js";
import { known } from "../../src/core/fact.js";
import { trackProgress } from "../../src/core/progress.js";
import { EMPTY_SNAPSHOT } from "../../src/core/snapshot.js";
import { readCluster } from "../../src/discovery/cluster.js";
import { check } from "../../src/executor/checker.js";
import { withView } from "../../src/identity/view.js";
import { afterStep, BLANK_STATE, decide } from "../../src/runtime/scheduler.js";
import { reasonToStay } from "../../src/membership/shutdown-gate.js";
import { buildStatus } from "../../src/report/status.js";
import { readSettings } from "../../src/io/settings/settings.js";
import { podManifest, statefulSetManifest } from "./manifests.js";

export const fullName = (ordinal) => `mongo-${ordinal}.mongo.db.svc.cluster.local:27017`;
export const FRESH = { kind: "fresh", setName: "rs0", configServer: false };
export const SILENT = { kind: "silent", cause: "unreachable", detail: "no answer" };
const UNKNOWN = { kind: "unknown", detail: "" };
const factOf = (value) => (value === undefined ? UNKNOWN : known(value));
const at = (seconds) => ({ term: 1, seconds, increment: 0 });
const POD_STATES = {
  terminating: { terminating: true },
  "not-ready": { ready: false },
  ready: { ready: true, terminating: false },
  pending: { ip: undefined, ready: false },
};

/** Parsed settings, cached by environment, because parsing the settings takes longer than most tests do. */
const settingsRead = {};

class Scenario {
  members = [];
  states = new Map<number, { state: string; marks: string[] }>();
  pods = new Map<number, object>();
  mongods = new Map();
  stamps = new Map();
  self = 0;
  version = 1;
  term = 1;
  /** The configuration's term. Undefined in a configuration that was forced. */
  configTerm = 1;
  committed = true;
  /** The StatefulSet manifests. Undefined when the Role may not read StatefulSets. */
  sets;
  apiDown = false;
  resolves = true;
  unreplicatedBy = new Map();
  /** The ordinals of the pods whose sidecars get no TCP handshake from the lost primary's node. */
  silentTo: number[] = [];
  /**
   * What the local mongod answers when the sidecar asks for `fsyncLocked`, or for any of the three fields after it. Set a field to
   * undefined to make that read fail.
   */
  fsyncLocked = false;
  abortLimit = 30;
  journal = { flushes: 7, writers: 0 };
  defaultWriteConcern = "majority";
  /** The ordinals of the pods whose disks hang, so that the sidecar's test writes to them do not finish. */
  hungDisks: number[] = [];
  /**
   * Further values that the sidecar reads in this scenario, such as volume claims or declared users. A value that is not given here is
   * reported as unknown.
   */
  extras = {};
  /**
   * With "all", every pod's mongod is queried before planning, as a CLI command might do, or a secondary's sidecar that acts for the
   * primary's.
   */
  scope;
  memory = BLANK_STATE;
  now = 0;
  readonly settings;

  constructor(notation: string, env) {
    const byIp = env.MONGO_SIDECAR_POD_LABELS !== undefined;
    const key = JSON.stringify(env);
    this.settings = settingsRead[key] ??= readSettings(env);
    for (const word of notation.split(" ")) {
      const [who, state, ...marks] = word.split(/[:,]/);
      const id = who === "x" ? 99 : Number(who);
      if (who !== "x") this.pods.set(id, { name: `mongo-${id}`, ip: `10.0.0.${id}` });
      if (state === "primary") this.self = id;
      this.states.set(id, { state, marks });
      if (state === "fresh" || state === "outside") continue;
      const member = plainMember(
        id,
        who === "x" ? "dr.backup.example.com:27017" : byIp ? `10.0.0.${id}:27017` : fullName(id),
      );
      if (byIp && who !== "x") member.tags.sidecarPod = `mongo-${id}`;
      if (state === "arbiter") Object.assign(member, { arbiter: true, priority: 0 });
      for (const [mark, value] of marks.map((each) => each.split("="))) {
        if (mark === "priority") member.priority = Number(value);
        if (mark === "hidden") Object.assign(member, { hidden: true, priority: 0 });
        if (mark === "tag") member.tags.rack = "r1";
        if (mark === "spare") member.tags.sidecarPriority = String(member.priority);
        if (mark === "spare" || mark === "novote") Object.assign(member, { votes: 0, priority: 0 });
      }
      this.members.push(member);
    }
    this.replicas(Math.max(...this.pods.keys()) + 1);
  }

  /** Sets any field of the scenario, for the cases that the one-line notation of `given` cannot express. */
  with(changes) {
    return Object.assign(this, changes);
  }

  replicas(count: number, annotations = {}) {
    return this.with({ sets: [statefulSetManifest("mongo", count, annotations)] });
  }

  listOnly() {
    return this.with({ sets: undefined });
  }

  from(self: number) {
    return this.with({ self });
  }

  pod(ordinal: number, change) {
    if (change === "absent") this.pods.delete(ordinal);
    else
      this.pods.set(ordinal, {
        name: `mongo-${ordinal}`,
        ip: `10.0.0.${ordinal}`,
        ...this.pods.get(ordinal),
        ...(POD_STATES[change] ?? change),
      });
    return this;
  }

  option(ordinal: number, options) {
    return this.pod(ordinal, {
      annotations: Object.fromEntries(
        Object.entries(options).map(([name, value]) => [`mongo-k8s-sidecar/${name}`, value]),
      ),
    });
  }

  zones(letters: string) {
    letters.split("").forEach((zone, ordinal) => {
      this.pod(ordinal, { labels: { "topology.kubernetes.io/zone": zone } });
      if (this.member(ordinal)) this.member(ordinal).tags.sidecarZone = zone;
    });
    return this;
  }

  /** Sets the state in which the primary sees a member, or the state of a pod that is not a member. */
  state(ordinal: number, state: string) {
    this.states.set(ordinal, { state, marks: [] });
    return this;
  }

  /** Sets what a pod's own mongod answers, for when that differs from what the pod's state in the notation implies. */
  mongod(ordinal: number, answer) {
    this.mongods.set(ordinal, answer);
    return this;
  }

  unreplicated(ordinal: number, kind: "none" | "some" | "unknown") {
    this.unreplicatedBy.set(ordinal, { kind, detail: "detail" });
    return this;
  }

  /** Gives each pod a volume claim. `found` lists the claims that exist, by ordinal, with how each differs from an old, bound claim. */
  claims(found) {
    for (const ordinal of this.pods.keys()) this.pod(ordinal, { claim: `data-mongo-${ordinal}` });
    const claim = ([ordinal, facts]) => ({ name: `data-mongo-${ordinal}`, createdAt: -60_000, bound: true, ...facts });
    const claims = found.kind ? found : { kind: "known", found: Object.entries(found).map(claim) };
    return this.with({ extras: { ...this.extras, claims } });
  }

  member(id: number) {
    return this.members.find((member) => member.id === id);
  }

  edit(id: number, changes) {
    Object.assign(this.member(id), changes);
    return this;
  }

  get config() {
    return { name: "rs0", setId: "ours", version: this.version, term: this.configTerm, members: this.members };
  }

  /**
   * Runs the planning code on this described cluster, and returns the snapshot that it ends with: the pods, the local mongod, and every
   * other pod's mongod or volume claim that the planning code asked to have read.
   */
  get snapshot() {
    return this.#pass(this.#begin()).snapshot;
  }

  get plan() {
    const { snapshot, planned } = this.#pass(this.#begin());
    this.memory = planned.state;
    delete this.extras.lostPrimary;
    if (planned.proposal) expect(check(planned.proposal.step, snapshot, this.settings.policy)).toEqual([]);
    return planned;
  }

  get staysBecause() {
    return reasonToStay(this.snapshot, this.memory.election !== undefined);
  }

  status(evidence = new Map(), statistics?) {
    const { snapshot } = this;
    return buildStatus({ cluster: snapshot.cluster, snapshot, next: this.plan, evidence, statistics, now: Date.now() });
  }

  /**
   * Runs passes of the sidecar's loop while `duration` goes by. Fails if the sidecar wants to change anything more than a second
   * before the end.
   */
  after(duration: string) {
    const end = this.now + Number.parseFloat(duration) * 1000;
    for (let snapshot = this.#begin(); this.now < end;) {
      const pass = this.#pass(
        withView({ ...snapshot, progress: trackProgress(this.memory.progress, snapshot.local, this.now) }),
      );
      const { proposal, state } = pass.planned;
      [snapshot, this.memory] = [pass.snapshot, state];
      if (proposal && this.now < end - 1000) expect.fail(`At ${this.now / 1000} s: ${proposal.message}`);
      this.now += end - this.now > 22_000 ? 20_000 : Math.min(1000, end - this.now);
    }
    return this;
  }

  /** Asserts the reason code and the sentence that the sidecar's log and status would show next. */
  expectMessage(reason: string, words: string | RegExp) {
    const { reason: given, message } = this.plan;
    expect([given, message]).toEqual([reason, typeof words === "string" ? words : expect.stringMatching(words)]);
    return this;
  }

  /**
   * Asserts what the sidecar does next: "wait", or a type of change and the pods that it acts on ("remove 2"). Then applies that
   * change to the scenario.
   */
  expect(step: string, reason?: string, outcome = { result: "applied" }) {
    const { proposal, reason: given } = this.plan;
    const { change } = proposal?.step ?? {};
    const taken = proposal
      ? `${change.kind} ${(change.successor ? [change.successor] : proposal.subjects).join(" ")}`
      : "wait";
    expect([taken.replaceAll("mongo-", ""), given]).toEqual([step, reason ?? given]);
    if (!proposal) return this;
    this.memory = afterStep(this.memory, proposal, outcome, this.now);
    if (outcome.result !== "applied") return this;
    if (change.kind === "set-abort-limit") this.abortLimit = change.seconds;
    if (change.members) this.with({ members: structuredClone(change.members), version: this.version + 1 });
    return this;
  }

  #begin() {
    const manifests = [...this.pods.values()].map((pod) => podManifest(pod));
    const cluster = this.apiDown
      ? { kind: "unknown", reason: "api-unavailable", message: "" }
      : readCluster(manifests, this.sets, this.settings.discovery, "db");
    const { idleSidecars, oplogStart, declared, stamp, ...extras } = this.extras;
    const facts = Object.entries({ idleSidecars, oplogStart, declared, stamp }).map(([name, value]) => [
      name,
      value === undefined ? UNKNOWN : known(value ?? undefined),
    ]);
    const snapshot = {
      ...EMPTY_SNAPSHOT,
      self: `mongo-${this.self}`,
      cluster,
      local: this.#mongodOf(this.self),
      ...Object.fromEntries(facts),
      ...extras,
    };
    snapshot.progress = trackProgress(this.memory.progress, snapshot.local, this.now);
    return withView(
      this.scope === "all" ? this.#answer(snapshot, { probes: cluster.pods?.filter(({ ips }) => ips[0]) }) : snapshot,
    );
  }

  #pass(snapshot) {
    const planned = decide(snapshot, this.memory, this.settings.policy, this.now);
    return planned.kind === "read-request"
      ? this.#pass(withView(this.#answer(snapshot, planned)))
      : { snapshot, planned };
  }

  #answer(snapshot, { probes = [], claims, oldAddresses = [], ownUnreplicated, silentTo, workingDisks, ...wanted }) {
    const asked = [snapshot.self, ...(silentTo?.pods ?? []).map(({ name }) => name)];
    const witnesses = this.silentTo.map((ordinal) => `mongo-${ordinal}`).filter((name) => asked.includes(name));
    return {
      ...snapshot,
      probes: new Map([
        ...snapshot.probes,
        ...probes.map(({ name }) => [name, this.#probeOf(Number(name.split("-")[1]))]),
      ]),
      oldAddresses: new Map([...snapshot.oldAddresses, ...oldAddresses.map((host) => [host, "unknown"])]),
      ...(claims && {
        claimsAsked: [...snapshot.claimsAsked, ...claims],
        claims: this.extras.claims ?? { kind: "known", found: [] },
      }),
      ...(ownUnreplicated && { ownUnreplicated: factOf(this.unreplicatedBy.get(this.self)) }),
      ...(silentTo && { silentTo: known(witnesses) }),
      ...(workingDisks && {
        workingDisks: known(
          workingDisks.map(({ name }) => name).filter((name) => !this.hungDisks.includes(Number(name.at(-1)))),
        ),
      }),
      ...Object.fromEntries(
        ["fsyncLocked", "journal", "abortLimit", "defaultWriteConcern"]
          .filter((name) => wanted[name])
          .map((name) => [name, factOf(this[name])]),
      ),
    };
  }

  #probeOf(ordinal: number) {
    const mongod = this.#mongodOf(ordinal);
    const unreplicated = this.unreplicatedBy.get(ordinal) ?? (mongod.kind === "fresh" ? { kind: "none" } : undefined);
    return { mongod, unreplicated, resolves: this.resolves };
  }

  #ordinalOf(member) {
    return member.id === 99 ? 99 : Number(/mongo-(\d+)/.exec(member.tags.sidecarPod ?? member.host)?.[1] ?? member.id);
  }

  #mongodOf(ordinal: number) {
    const override = this.mongods.get(ordinal);
    if (override?.kind) return override;
    const { state } = this.states.get(ordinal) ?? { state: "down" };
    const { config } = this;
    if (state === "down") return SILENT;
    if (state === "fresh") return FRESH;
    if (state === "outside" || !this.members.some((member) => this.#ordinalOf(member) === ordinal))
      return { kind: "outside", config, position: at(100), stamp: this.stamps.get(ordinal), ...override };
    const statuses = this.members.map((member) => {
      const seen = this.states.get(this.#ordinalOf(member)) ?? { state: "down", marks: [] };
      const position = at(seen.marks.includes("lag") ? 90 : 100);
      const isSelf = this.#ordinalOf(member) === ordinal;
      const durable = isSelf && override?.durable ? override.durable : at(seen.marks.includes("stuck") ? 99 : 100);
      const uptime = seen.marks.find((mark) => mark.startsWith("up="))?.slice(3);
      const known = seen.state === "fresh" || seen.state === "outside" ? "down" : seen.state;
      return {
        id: member.id,
        state: known,
        self: this.#ordinalOf(member) === ordinal,
        position,
        durable,
        heardMsAgo: seen.marks.includes("deaf") ? 2501 : known === "down" ? undefined : 2500,
        uncounted: seen.marks.includes("uncounted"),
        ...(uptime && { uptimeSeconds: Number(uptime) }),
      };
    });
    return {
      kind: "member",
      config,
      statuses,
      term: this.term,
      committed: this.committed,
      writable: true,
      initialSync: false,
      position: at(100),
      durable: override?.position ?? at(100),
      ...override,
    };
  }
}

export const given = (notation: string, env = {}) => new Scenario(notation, env);
export const givenByIp = (notation: string, env = {}) =>
  given(notation, { MONGO_SIDECAR_POD_LABELS: "app=mongo", ...env });
/** Moves the scenario's clock forward without running a pass of the sidecar's loop. */
export const later = (set, ms) => set.with({ now: set.now + ms });
export const THREE = "0:primary 1:secondary 2:secondary";
export const WITHOUT_PRIMARY = "0:secondary 1:secondary 2:secondary";
export const PAUSED = { "mongo-k8s-sidecar/paused": "true" };
export const SLOW_FAILOVER = { MONGO_SIDECAR_FAST_FAILOVER: "false" };
export const CONNECTION_REFUSED = { kind: "silent", cause: "refused", detail: "" };
/** Sets the oplog position of a mongod's newest write, for `mongod()`. By default every mongod's newest write has increment 0. */
export const wrote = (increment: number, term = 1) => ({ position: { term, seconds: 100, increment } });
export const FIVE = `${THREE} 3:secondary 4:secondary`;

/** The rows of a table of tests: each key is a test's name, and each value is the test's body. */
export type Rows = Record<string, () => unknown>;

export function table(rows: Rows) {
  for (const [name, row] of Object.entries(rows)) test(name, () => void row());
}

/**
 * Restarts a member's pod at a new IP. Its mongod no longer finds itself in the configuration, and the identity stamp in its volume
 * still names the old host.
 */
export function movedTo(set, ordinal: number) {
  const { id, host } = set.member(ordinal);
  const name = `mongo-${ordinal}`;
  set.stamps.set(ordinal, {
    version: 1,
    volumeId: name,
    setId: "ours",
    memberId: id,
    host,
    pod: name,
    namespace: "db",
    claims: [],
    generation: 0,
  });
  return set.state(ordinal, "outside").pod(ordinal, { ip: `10.0.1.${ordinal}` });
}

/** Builds the record that a sidecar keeps of a primary that it has lost. `write`, if given, is the last write that the primary reported. */
export const endOf = (name: string, write, facts = {}) => ({
  name,
  term: 1,
  how: "closed",
  at: 0,
  reports: write ? [{ position: write.position, at: facts.at ?? 0 }] : [],
  ...facts,
});
