import { afterEach, expect, test, vi } from "vitest";
import { Prober } from "../../src/mongo/prober.js";
import { FRESH, givenByIp } from "../support/given.js";

afterEach(() => vi.useRealTimers());

test("a mongod that is always slow is waited for in every pass after the first", async () => {
  vi.useFakeTimers();
  const { pods, naming } = givenByIp("0:primary").snapshot.cluster;
  const prober = new Prober("mongo-1");
  const slowly = () => new Promise((resolve) => setTimeout(resolve, 1000, { mongod: FRESH }));
  const kinds = [];
  for (let pass = 0; pass < 4; pass++) {
    const probes = prober.probe({ pods, naming }, slowly);
    await vi.advanceTimersByTimeAsync(2000);
    kinds.push((await probes).get("mongo-0").mongod.kind);
  }
  expect(kinds).toEqual(["silent", "fresh", "fresh", "fresh"]);
});
