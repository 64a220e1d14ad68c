// Shows that the simulator can find bugs. Each test takes one safeguard out of the source, and turns off the safety checker where
// needed. The random simulated runs that CI plays must then find the harm by themselves.
import { expect, onTestFinished, test } from "vitest";
import { bundleSimulator } from "./bundle.js";
import { CI_HISTORIES, CI_OVERLAPS, CI_SEED } from "./histories.js";

const NO_CHECKER = ["src/executor/checker.ts", /const { change, precondition, target } = step;/, "return [];"];
const OVERLAPS = { count: CI_OVERLAPS, overlapsOnly: true };

const FAULTS = {
  "initiating without reading the claims of pods that are scaled away": [
    /a second set/,
    [NO_CHECKER, ["src/identity/claims.ts", /return \[\.\.\.names\];/, "return pods.flatMap(({ claims }) => claims);"]],
  ],
  "mistaking the old claim of a pod that never started for a new claim": [
    /a second set/,
    [NO_CHECKER, ["src/identity/claims.ts", /!pod.started && wasCreatedWithPod\(claim, pod\)/, "!pod.started"]],
  ],
  "letting the `recover` command drop Ready pods from the set without a person's confirmation": [
    /recover gave up a Ready pod/,
    [NO_CHECKER, ["src/lifecycle/drop-voters.ts", /unconfirmed: \[\.\.\.unheard.*?\]/, "unconfirmed: []"]],
  ],
  "adding back a member that has writes which the set lacks": [
    /diverged member was added back/,
    [NO_CHECKER, ["src/identity/admission.ts", /"given-up": "diverged",/, ""]],
  ],
  "letting every pod shut down during a scale-down in which pod 0 restarts": [
    /stalled although a safe step was possible/,
    [["src/membership/shutdown-gate.ts", /own.voting && voters.length - scaledAway.length < majority/, "false"]],
    OVERLAPS,
  ],
  "taking the vote from the only possible successor of a primary that is scaled away": [
    /stalled although a safe step was possible/,
    [["src/membership/rules/votes.ts", /view.primary.lifecycle === "retired"/, "false"]],
    OVERLAPS,
  ],
  "never forcing a configuration with the members' new addresses": [
    /stalled although a safe step was possible/,
    [["src/lifecycle/without-primary.ts", /policy.recovery === "manual"/, "true"]],
  ],
  "forcing a configuration whenever there is no primary": [
    /Promise 2/,
    [NO_CHECKER, ["src/lifecycle/without-primary.ts", /policy.recovery === "available"/g, "true"]],
  ],
  "starting a set from copied volumes without being asked to": [
    /from copies, unasked/,
    [
      NO_CHECKER,
      ["src/lifecycle/without-primary.ts", / \|\| whyCopied\(view\)\) return undefined/, ") return undefined"],
    ],
  ],
  "not matching members to pods that come back under new names": [
    /dead end|stalled although a safe step was possible/,
    [["src/identity/renamed.ts", /lost.length === 0/, "true"]],
  ],
  "letting any pod run replSetInitiate": [
    /a second set/,
    [
      NO_CHECKER,
      ["src/lifecycle/forming.ts", /first !== snapshot.self/, "false"],
      ["src/lifecycle/forming.ts", /awaited.length > 0 \|\|/, ""],
    ],
  ],
  "failing over when only one pod has lost the primary": [
    /only one member had lost/,
    [["src/election/lost-primary.ts", /witnessesOf\(former, view\).some\(countsAsWitness\)/, "true"]],
  ],
  "electing a member that lacks the primary's last write": [
    /lagging member was elected early/,
    [NO_CHECKER, ["src/election/lost-primary.ts", /comparePositions\(position, lastWrite\) >= 0/, "true"]],
  ],
  "treating the primary's node as dead when only one pod gets no answer from it": [
    /only one member had lost/,
    [
      NO_CHECKER,
      ["src/election/lost-primary.ts", /witnesses.length >= majorityOf\(voters.length\)/, "witnesses.length > 0"],
    ],
  ],
  "deposing a primary that a person has locked with fsyncLock": [
    /disk did not hang/,
    [NO_CHECKER, ["src/election/own-disk.ts", /ifKnown\(observation.fsyncLocked\)/, "false"]],
  ],
  "letting a pod run replSetInitiate while it is the only pod and cannot read the volume claims": [
    /a second set/,
    [NO_CHECKER, ["src/lifecycle/forming.ts", /if \(lone\)/, "if (false)"]],
  ],
  "letting the mongods that the `recover` command dropped from the set become primary": [
    /acknowledged write was lost/,
    [NO_CHECKER, ["src/lifecycle/fence.ts", /held.version >= before && !stillOut/, "true"]],
  ],
  "never letting another sidecar stand in for the primary's broken sidecar": [
    /stalled although a safe step was possible/,
    [["src/membership/stand-in.ts", /const STAND_INS = 2/, "const STAND_INS = 0"]],
  ],
  "adding a removed member back without waiting for it to stay healthy": [
    /came back without waiting/,
    [["src/membership/hysteresis.ts", /\(record\?.owesWait \?\? wasMember\)/, "false"]],
  ],
  "making a member that lost its vote once wait for that vote after it has caught up": [
    /Worse than MongoDB alone/,
    [["src/membership/hysteresis.ts", /strikes > 1 \? waitAfter\(strikes - 1/, "strikes > 0 ? waitAfter(strikes"]],
  ],
  "starting a mongod on an emptied volume at once": [
    /acknowledged write was lost/,
    [["src/lifecycle/start-hold.ts", /if \(why === undefined\) return released/, "return released"]],
  ],
  "replacing a primary whose disk hangs without turning off the step-down timeout that aborts its mongod": [
    /abort/,
    [NO_CHECKER, ["src/election/procedure.ts", /abortSeconds > 0/, "false"]],
  ],
  "replacing a hung primary with a member whose own disk has not been seen to work": [
    /whose own disk hangs/,
    [NO_CHECKER, ["src/election/hung-disk.ts", /now - \(disk.workingSince.*? >= STALLED_MS/, "name !== snapshot.self"]],
  ],
  "writing a password into a user's connection string although MongoDB has not been given that password": [
    /a password that MongoDB never had/,
    [
      NO_CHECKER,
      ["src/declared/users.ts", /\.\.\.users\.filter\(hasOnlyKnownRoles\)/, "...[]"],
      ["src/declared/users.ts", / \|\| !account\?\.samePassword\) return/, ") return"],
    ],
  ],
  "never giving the administrator its configured password": [
    /stalled although a safe step was possible/,
    [["src/declared/users.ts", /\(outdatedAdmin \?/, "(false ?"]],
  ],
};

test.each(Object.entries(FAULTS))(
  "the simulator's random runs catch a bug that is put into the source on purpose: %s",
  async (_name, [harm, edits, { count = CI_HISTORIES, overlapsOnly } = {}]) => {
    const bundle = await bundleSimulator(edits);
    onTestFinished(bundle.remove);
    const { explore } = await import(bundle.url);
    await expect(explore(CI_SEED, count, { shrink: false, overlapsOnly })).rejects.toThrow(harm);
  },
);
