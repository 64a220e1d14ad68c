// The simulator can fail. Each fix is taken out of the source, in the planner and in the checker alike, and the histories
// that CI runs must find the harm by themselves.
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
  "taking the claim of a pod that never started for a new one": [
    /a second set/,
    [NO_CHECKER, ["src/identity/claims.ts", /!pod.started && cameWith\(claim, pod\)/, "!pod.started"]],
  ],
  "letting recover give up Ready pods": [
    /recover gave up a Ready pod/,
    [NO_CHECKER, ["src/lifecycle/drop-voters.ts", /unconfirmed: \[\.\.\.unheard.*?\]/, "unconfirmed: []"]],
  ],
  "adding back a diverged member": [
    /diverged member was added back/,
    [NO_CHECKER, ["src/identity/admission.ts", /"given-up": "diverged",/, ""]],
  ],
  "releasing every pod of a scale-down in which pod 0 restarts": [
    /stalled without an excuse/,
    [["src/membership/shutdown-gate.ts", /own.voting && voters.length - scaledAway.length < majority/, "false"]],
    OVERLAPS,
  ],
  "taking the vote of a retired primary's only successor": [
    /stalled without an excuse/,
    [["src/membership/rules/votes.ts", /view.primary.lifecycle === "retired"/, "false"]],
    OVERLAPS,
  ],
  "never forcing new addresses": [
    /stalled without an excuse/,
    [["src/lifecycle/without-primary.ts", /rules.recovery === "manual"/, "true"]],
  ],
  "forcing whenever there is no primary": [
    /Promise 2/,
    [NO_CHECKER, ["src/lifecycle/without-primary.ts", /rules.recovery === "available"/, "true"]],
  ],
  "starting a set from copies, unasked": [
    /from copies, unasked/,
    [
      NO_CHECKER,
      ["src/lifecycle/without-primary.ts", / \|\| whyCopied\(view\)\) return undefined/, ") return undefined"],
    ],
  ],
  "not matching members to pods under new names": [
    /dead end|stalled without an excuse/,
    [["src/identity/renamed.ts", /lost.length === 0/, "true"]],
  ],
  "letting any pod initiate": [
    /a second set/,
    [
      NO_CHECKER,
      ["src/lifecycle/forming.ts", /first !== snapshot.self/, "false"],
      ["src/lifecycle/forming.ts", /awaited.length > 0 \|\|/, ""],
    ],
  ],
  "failing over on one pod's word": [
    /only one member had lost/,
    [["src/election/lost-primary.ts", /witnessesOf\(former, view\).some\(countsAsWitness\)/, "true"]],
  ],
  "electing a member that lacks the primary's last write": [
    /lagging member was elected early/,
    [NO_CHECKER, ["src/election/lost-primary.ts", /comparePositions\(position, lastWrite\) >= 0/, "true"]],
  ],
  "taking one pod's silence for a dead node": [
    /only one member had lost/,
    [
      NO_CHECKER,
      ["src/election/lost-primary.ts", /witnesses.length >= majorityOf\(voters.length\)/, "witnesses.length > 0"],
    ],
  ],
  "deposing a primary that a person has locked": [
    /disk did not hang/,
    [NO_CHECKER, ["src/election/own-disk.ts", /ifKnown\(observation.fsyncLocked\)/, "false"]],
  ],
  "letting a lone pod that cannot read claims initiate": [
    /a second set/,
    [NO_CHECKER, ["src/lifecycle/forming.ts", /if \(lone\)/, "if (false)"]],
  ],
  "not fencing the volumes that were given up": [
    /acknowledged write was lost/,
    [NO_CHECKER, ["src/lifecycle/fence.ts", /held.version >= before && !stillOut/, "true"]],
  ],
  "never standing in for a sidecar": [
    /stalled without an excuse/,
    [["src/membership/stand-in.ts", /const STAND_INS = 2/, "const STAND_INS = 0"]],
  ],
  "taking a member back without a wait": [
    /came back without waiting/,
    [["src/membership/hysteresis.ts", /\(record\?.owesWait \?\? wasMember\)/, "false"]],
  ],
  "making a member that has caught up wait for its vote": [
    /Worse than MongoDB alone/,
    [["src/membership/hysteresis.ts", /strikes > 1 \? waitAfter\(strikes - 1/, "strikes > 0 ? waitAfter(strikes"]],
  ],
  "starting a mongod on an emptied volume at once": [
    /acknowledged write was lost/,
    [["src/lifecycle/start-hold.ts", /if \(why === undefined\) return released/, "return released"]],
  ],
  "replacing a hung primary that then aborts": [
    /abort/,
    [NO_CHECKER, ["src/election/procedure.ts", /abortSeconds > 0/, "false"]],
  ],
  "electing on a disk that has not been seen to work": [
    /whose own disk hangs/,
    [NO_CHECKER, ["src/election/hung-disk.ts", /now - \(disk.workingSince.*? >= STALLED_MS/, "name !== snapshot.self"]],
  ],
};

test.each(Object.entries(FAULTS))(
  "%s is caught",
  async (_name, [harm, edits, { count = CI_HISTORIES, overlapsOnly } = {}]) => {
    const bundle = await bundleSimulator(edits);
    onTestFinished(bundle.remove);
    const { explore } = await import(bundle.url);
    await expect(explore(CI_SEED, count, { shrink: false, overlapsOnly })).rejects.toThrow(harm);
  },
);
