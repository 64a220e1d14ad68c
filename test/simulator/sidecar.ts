// One simulated sidecar. It runs the sidecar's real code for reading, planning and sending commands, against the models of MongoDB and
// Kubernetes. Only the loop's timing and the preStop hook are modelled.
import { BLANK_STATE } from "../../src/runtime/scheduler.js";
import { reasonToStay } from "../../src/membership/shutdown-gate.js";
import { Observer } from "../../src/runtime/observer.js";
import { runPass } from "../../src/runtime/pass.js";
import { PrimaryWatch } from "../../src/runtime/primary-watch.js";
import { mayNeverFindSyncSource } from "../../src/runtime/readiness.js";
import { ModelledSource } from "./api.js";
import { nameOf, ordinalOf, type SimulatedPod } from "./kubernetes.js";
import { ModelledMongods } from "./mongods.js";
import { isWellConnected, assertRule } from "./promises.js";
import type { Server } from "./replication.js";
import type { World } from "./world.js";

/** The sidecar's default waiting times, shortened so that a simulated run of a minute or two outlasts them all. */
export const POLICY = {
  sleepMs: 5000,
  unhealthyMs: 5000,
  deadMs: 20_000,
  stableMs: 4000,
  silentMs: 1250,
  bootstrap: "auto",
  recovery: "safe",
  fastFailover: true,
} as const;
const AT_REST = new Set([
  "steady",
  "following",
  "shutdown",
  "needs-recover",
  "unseen-volumes",
  "claims-unreadable",
  "awaiting-admission",
]);

export class SimulatedSidecar {
  readonly server: Server;
  readonly source: ModelledSource;
  readonly watch: PrimaryWatch;
  plan = undefined;
  /** True when another pod's preStop hook has asked this sidecar to list the pods afresh. */
  prompted = false;
  readonly #options;
  readonly #mongods: ModelledMongods;
  #woken = false;
  #onPrimary = false;
  /** The election time of the last primary that this sidecar saw. */
  #watching = -1;
  #state = BLANK_STATE;
  #dueAt = 0;
  #seen = { version: -1, config: undefined, state: "", loadedAt: 0 };
  /** Resumes the current pass of the simulated sidecar's loop. Set only while that pass waits on a slow call. */
  #resume?: () => void;
  #turn?: { resolve: () => void; reject: (error) => void };

  constructor(
    private readonly world: World,
    readonly pod: SimulatedPod,
  ) {
    const { mongo, api, random, promises } = world;
    this.server = mongo.servers[pod.ordinal];
    this.source = new ModelledSource(api, pod);
    const mongods = new ModelledMongods(mongo, this.server, {
      delay: () =>
        !this.#resume && random() < 0.1
          ? new Promise((resume) => ((this.#resume = resume), this.#turn.resolve()))
          : undefined,
      reconfigured: (server, before, command) =>
        promises.reconfigured(server, before, command, this.source.last.discovery),
      mayStamp: () => world.setup.stamps,
      losesReply: () => random() < 0.08,
    });
    const clock = () => mongo.now;
    const watch = (this.watch = new PrimaryWatch(mongods, clock, () => (this.#woken = true)));
    const isAtWork = async ({ name }) => {
      const peer = world.sidecars[ordinalOf(name)];
      const reached = peer && !world.httpBlocked && this.server.connects(peer.server);
      return reached && !peer.pod.sidecarFault && !peer.source.down && mongo.now >= peer.server.loginFailsUntil;
    };
    // To save time, the simulator skips most passes of the secondaries' sidecars until some sidecar is broken. Until then, they do not
    // check on the primary's sidecar.
    const contacts = {
      watch,
      async silentTo({ name }) {
        const peer = world.sidecars[ordinalOf(name)];
        const reached = peer && !world.httpBlocked && mongo.servers[pod.ordinal].connects(peer.server);
        return reached && peer.pod.sidecarFault !== "hung" ? peer.watch.silent : undefined;
      },
      isOwnVolumeEmpty: () => pod.emptyVolume,
      async isVolumeEmpty({ name }) {
        const peer = world.sidecars[ordinalOf(name)];
        return peer && !world.httpBlocked && peer.pod.sidecarFault !== "hung" && peer.pod.emptyVolume;
      },
      mayTestDisks: true,
      readDeclared: async (local) => world.declarations?.read(this.server, local),
      get isAtWork() {
        return world.needsStandIns ? isAtWork : undefined;
      },
    };
    const observer = new Observer(nameOf(pod.ordinal), this.source, mongods, contacts);
    this.#mongods = mongods;
    this.#options = { observer, policy: world.policy, dryRun: false, clock };
  }

  get busy() {
    return this.#resume !== undefined || this.#state.election !== undefined;
  }

  /**
   * Whether the simulated sidecar should run another pass of its loop now. As in the real loop, the sidecar sleeps until its timer,
   * its pod watch or its mongod's monitor wakes it.
   */
  get isDue() {
    const { server, pod, world } = this;
    const { now } = world.mongo;
    const seen = this.#seen;
    // A sidecar with the "hung" fault stops between two passes of its loop. If its own mongod is the primary, it stops in the middle
    // of sending a command instead, which is the harder case.
    if (pod.sidecarFault === "hung" && (!this.#resume || this.#onPrimary)) return false;
    this.#mongods.monitor();
    if (this.#resume || this.prompted || this.#woken) return true;
    // Skip the pass of a secondary's sidecar that still hears the same primary: while no sidecar is broken, it would only report
    // "following".
    const following = this.plan?.reason === "following" && !server.primary && pod.deletedAt === undefined;
    const hears = server.phase === "running" && server.member && now - server.heardPrimaryAt <= 2000;
    const newPrimary = this.#watching !== world.mongo.electedAt;
    if (following && hears && !newPrimary && !world.needsStandIns) return false;
    if (!pod.mayStart) return true;
    // A sidecar whose mongod is not running has nothing to do, unless its pod is terminating: the preStop hook must then still be
    // answered.
    if (server.phase !== "running")
      return pod.deletedAt !== undefined && !pod.released && pod.stoppingAt === undefined && server.phase === "loading";
    const waits = this.plan?.reason === "awaiting-admission" && pod.deletedAt === undefined;
    const watched = seen.version !== world.kubernetes.resourceVersion && !this.source.silent && !waits;
    return (
      now >= this.#dueAt ||
      watched ||
      (following && newPrimary) ||
      seen.config !== server.config ||
      seen.state !== server.state ||
      seen.loadedAt !== server.loadedAt
    );
  }

  /** Runs the sidecar until its pass of the reconcile loop ends, or until the pass waits on a slow call. */
  takeTurn() {
    return new Promise<void>((resolve, reject) => {
      this.#turn = { resolve, reject };
      const resume = this.#resume;
      this.#resume = undefined;
      if (resume) return resume();
      this.#pass().then(
        () => this.#turn.resolve(),
        (error) => this.#turn.reject(error),
      );
    });
  }

  async #pass() {
    const { world, server, pod } = this;
    const leaving = pod.deletedAt !== undefined && !pod.released && !world.kubernetes.lostAt.has(pod.ordinal);
    const afresh = this.prompted || leaving;
    this.prompted = this.#woken = false;
    this.#onPrimary = server.primary;
    const wellConnected = world.mongo.servers.filter((each) => each.primary && isWellConnected(world, each, server));
    this.#seen = {
      version: world.kubernetes.resourceVersion,
      config: server.config,
      state: server.state,
      loadedAt: server.loadedAt,
    };
    const [{ heardAt }, { stall }, committedAt] = [this.#mongods, server, server.commitPoint?.at];
    const stalls = world.mongo.servers.map((each) => each.stall);
    const wasDeposed = stall?.deposedBy !== undefined;
    const { observation, plan, outcome, state } = await runPass(this.#options, this.#state, afresh);
    const electing = observation.usesEarlierPodList;
    [this.#state, this.plan] = [state, plan];
    if (outcome?.reason === "check-failed") throw new Error(`The checker refused "${plan.message}" ${outcome.detail}`);
    if (outcome && plan.reason !== "stamp") world.note(`${nameOf(pod.ordinal)}: ${plan.message} (${outcome.result})`);
    const { kind, former } = (outcome && plan.proposal.step.change.cause) || {};
    const lost = kind === "crash" || kind === "silent-node";
    const needless = lost && wellConnected.some(({ index }) => nameOf(index) === former);
    if (lost && outcome.result === "applied")
      world.promises.failedOver(
        former,
        plan.proposal.step.target,
        kind === "silent-node" || world.mongo.servers[ordinalOf(former)].cutOffAt[0] >= heardAt ? heardAt : Infinity,
      );
    assertRule(kind !== "hung-disk" || stall?.locked === false, "A primary was deposed whose disk did not hang");
    assertRule(
      kind !== "hung-disk" || world.mongo.now - committedAt >= 4000,
      "A primary was deposed that still committed writes",
    );
    const asked = world.mongo.servers[ordinalOf(plan.proposal?.step.target ?? "")];
    assertRule(
      kind !== "hung-disk" || !asked.stall || asked.stall !== stalls[asked.index],
      "A member whose own disk hangs was asked to replace a hung primary",
    );
    if (kind === "hung-disk" && !wasDeposed && stall.deposedBy) stall.deposedBy = "sidecar, for the disk";
    assertRule(!needless, "An election was called against a primary that only one member had lost");
    if (observation.view?.primary?.name === nameOf(world.mongo.primary?.index)) this.#watching = world.mongo.electedAt;
    pod.mayStart ||= state.mayStart === true;
    pod.fenced = state.fence.fencing?.ready === false;
    pod.stranded = observation.view !== undefined && mayNeverFindSyncSource(observation.view);
    if (leaving && afresh) {
      pod.released =
        state.fence.fencing !== undefined ||
        reasonToStay(observation, electing || state.election !== undefined) === undefined;
      const primary = world.mongo.primary;
      const peer =
        !pod.released && primary && primary !== server && server.connects(primary) && world.sidecars[primary.index];
      if (peer?.source?.silent) peer.prompted = true;
    }
    const pause =
      outcome || electing
        ? 0
        : leaving || plan.reason === "uncommitted"
          ? 500
          : AT_REST.has(plan.reason)
            ? POLICY.sleepMs
            : 2000;
    this.#dueAt = world.mongo.now + Math.min(pause, plan.dueInMs ?? Infinity, plan.nextPassInMs ?? Infinity);
  }
}
