// When the preStop hook keeps a terminating pod's mongod running, and when it lets the mongod stop.
import { describe, expect } from "vitest";
import { given, SILENT, table, THREE } from "../../support/given.js";

const stays = (scenario, words) => expect(scenario.staysBecause).toContain(words);
const goes = (scenario) => expect(scenario.staysBecause).toBeUndefined();

describe("the preStop hook", () =>
  table({
    "the preStop hook answers at once when the pod is not terminating": () => goes(given(THREE)),
    "the preStop hook lets a primary shut down when no other member could take over": () =>
      [
        given("0:primary").pod(0, "terminating"),
        given("0:primary 1:secondary").pod(0, "terminating").pod(1, "terminating"),
      ].forEach(goes),
    "the preStop hook does not delay a pod whose mongod is already shutting down": () =>
      goes(given(THREE).pod(0, "terminating").mongod(0, { kind: "stopping" })),
    "the preStop hook lets the primary shut down when the StatefulSet is scaled to zero": () =>
      goes(given(THREE).replicas(0).pod(0, "terminating")),
    "the preStop hook lets one of three healthy voters shut down": () =>
      goes(given(THREE).from(1).pod(1, "terminating")),
    "the preStop hook delays the shutdown of a pod that is still the primary": () =>
      stays(given(THREE).pod(0, "terminating"), "primary"),
    "the preStop hook delays the shutdown of a scaled-away pod that is still a member": () =>
      stays(given(THREE).from(2).replicas(2).pod(2, "terminating"), "still a member"),
    "in a scale-down, the preStop hook delays every voter's shutdown while the pods that remain could not elect a primary by themselves":
      () => {
        const set = given(THREE).replicas(1).pod(0, "terminating").pod(1, "terminating").pod(2, "terminating");
        stays(set, "scaled away");
        stays(set.from(2), "still a member");
      },
    "the preStop hook delays the shutdown of a mongod that may be primary: one that fails the TLS handshake, or is PRIMARY or SECONDARY but refuses the login":
      () =>
        [
          { kind: "silent", cause: "tls" },
          { kind: "unauthorized", serving: true },
        ].forEach((mongod) => stays(given(THREE).pod(0, "terminating").mongod(0, mongod), "does not say")),
    "the preStop hook delays the shutdown of a secondary that is one of only two voters": () =>
      stays(given("0:primary 1:secondary").from(1).pod(1, "terminating"), "two voters"),
    "the preStop hook delays the shutdown of a voter that the majority needs": () =>
      stays(given("0:primary 1:secondary 2:down").from(1).pod(1, "terminating"), "majority"),
    "the preStop hook lets two terminating voters of three shut down only one at a time": () => {
      const set = given(THREE).pod(1, "terminating").pod(2, "terminating");
      goes(set.from(2));
      stays(set.from(1), "majority");
    },
    "the preStop hook delays the shutdown of a pod whose mongod is too busy to answer": () =>
      stays(given(THREE).pod(0, "terminating").mongod(0, SILENT), "does not say"),
    "the preStop hook delays a voter's shutdown if the remaining majority would need a mongod that is shutting down, although that mongod's pod is not terminating":
      () => stays(given(THREE).from(2).pod(2, "terminating").mongod(1, { kind: "stopping" }), "majority"),
    "the preStop hook delays a voter's shutdown if the remaining majority would need a deleted pod that heartbeats still show as healthy":
      () => stays(given(THREE).from(1).pod(1, "terminating").pod(2, "absent"), "majority"),
    "the preStop hook delays a voter's shutdown if the remaining majority would need a terminating pod whose mongod is already in quiesce mode":
      () =>
        stays(
          given(THREE).from(2).pod(1, "terminating").pod(2, "terminating").mongod(1, { kind: "stopping" }),
          "majority",
        ),
    "the preStop hook delays a pod's shutdown while the Kubernetes API cannot list the pods": () =>
      expect(given(THREE).with({ apiDown: true }).staysBecause).toContain("cannot be listed"),
    "the preStop hook does not delay a pod that is not terminating just because another pod is": () =>
      expect(given(THREE).pod(1, "terminating").staysBecause).toBeUndefined(),
    "the preStop hook does not delay the shutdown of a pod whose mongod has exited, or is too old for the sidecar":
      () =>
        ["refused", "too-old"].forEach((cause) =>
          expect(given(THREE).pod(0, "terminating").mongod(0, { kind: "silent", cause }).staysBecause).toBeUndefined(),
        ),
    "the preStop hook delays the shutdown of a set's only member only if another pod could join and become primary":
      () =>
        expect(
          [
            given("0:primary 1:fresh"),
            given("0:primary 1:fresh").pod(1, "not-ready"),
            given("0:primary 1:fresh").option(1, { hidden: "yes" }),
          ].map((set) => set.pod(0, "terminating").staysBecause),
        ).toEqual(["it is still the primary", undefined, undefined]),
    "the preStop hook delays the shutdown of a secondary that is one of only two voters, even if the primary's pod is not Ready":
      () =>
        expect(given("0:primary 1:secondary").from(1).pod(0, "not-ready").pod(1, "terminating").staysBecause).toContain(
          "two voters",
        ),
    "while there is no primary, the preStop hook delays the shutdown of a voter, but not of a non-voting member": () =>
      expect(
        [1, 3].map(
          (ordinal) =>
            given("0:secondary 1:secondary 2:down 3:secondary,spare").from(ordinal).pod(ordinal, "terminating")
              .staysBecause,
        ),
      ).toEqual([expect.stringContaining("needed to elect"), undefined]),
    "the preStop hook does not delay the shutdown of an arbiter that is one of two voters": () =>
      expect(given("0:primary 1:arbiter").from(1).pod(1, "terminating").staysBecause).toBeUndefined(),
    "when the preStop hook checks that a majority of voters would remain, it counts a member outside Kubernetes, but not a pod that is no longer Running":
      () =>
        expect(
          [given("0:primary 1:secondary x:secondary"), given(THREE).pod(2, "pending")].map(
            (set) => set.from(1).pod(1, "terminating").staysBecause,
          ),
        ).toEqual([undefined, expect.stringContaining("majority")]),
  }));
