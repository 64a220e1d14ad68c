// Tests, on loopback, of the HTTP relay that carries a backup store's objects from the chart's restore Job to the first pod.
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { RelayedStore, sealerOf, serveRelay } from "../../../../../src/tools/backup/chart/relay.js";
import { DamageError, keysIn } from "../../../../../src/tools/backup/store/store.js";
import { InputError } from "../../../../../src/core/values.js";
import { temporaryStore } from "../../../../support/backup-store.js";

const OFFER = { attempt: "1", time: "latest" };

async function relayOf(store, setKey?: string) {
  const server = serveRelay(store, { ...OFFER }, sealerOf(setKey), 0);
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  const url = `http://127.0.0.1:${server.address().port}`;
  return { url, relayed: new RelayedStore(url, sealerOf(setKey)) };
}

test.each(["the set's key", undefined])(
  "a pod can list and read the backup store that the chart's restore Job serves, and cannot change it, when the set's key is %s",
  async (setKey) => {
    const { store } = temporaryStore();
    await store.write("parts/a.1", Buffer.from("012345"));
    const { relayed } = await relayOf(store, setKey);
    expect([await keysIn(relayed, "parts"), await keysIn(relayed, "bases"), await relayed.read("parts/b.1")]).toEqual([
      ["parts/a.1"],
      [],
      undefined,
    ]);
    expect(
      [await relayed.read("parts/a.1"), await relayed.read("parts/a.1", { start: 1, end: 3 })].map(String),
    ).toEqual(["012345", "12"]);
    await expect(relayed.remove()).rejects.toThrow("does not change the backup store");
  },
);

test.each(["another key", undefined])(
  "a pod whose key is %s is not told what to restore by a restore Job that has the set's key",
  async (podKey) => {
    const { url } = await relayOf(undefined, "the set's key");
    expect(await new RelayedStore(url, sealerOf(podKey)).readOffer()).toBeUndefined();
  },
);

test.each([{ read: "parts/../../key" }, { read: "../key" }, { list: ".." }])(
  "the chart's restore Job does not pass the request %j, for a path outside the backups, on to its backup store",
  async (question) => {
    const store = { read: vi.fn(), list: vi.fn() };
    const { url } = await relayOf(store);
    await (await fetch(url, { method: "POST", body: JSON.stringify(question) })).text();
    expect([...store.read.mock.calls, ...store.list.mock.calls]).toEqual([]);
  },
);

test("the chart's restore Job refuses a pod's request of more than 64 KiB", async () => {
  const { url } = await relayOf(undefined);
  expect((await fetch(url, { method: "POST", body: JSON.stringify({ failure: "a".repeat(65_536) }) })).status).toBe(
    400,
  );
});

test.each([new DamageError("parts/a.1"), new InputError("The key is wrong.")])(
  "the restore Job's error %s from the backup store reaches the pod that is being restored, and is not retried",
  async (error) => {
    const read = vi.fn().mockRejectedValue(error);
    const { relayed } = await relayOf({ read });
    const caught = await relayed.read("parts/a.1").catch((each) => each);
    expect([caught.constructor, caught.message, read.mock.calls.length]).toEqual([error.constructor, error.message, 1]);
  },
);

test("a pod that is being restored asks the restore Job again when the Job's backup store fails once", async () => {
  const read = vi.fn().mockRejectedValueOnce(new Error("reset")).mockResolvedValue(Buffer.from("data"));
  const { relayed } = await relayOf({ read });
  expect(String(await relayed.read("parts/a.1"))).toBe("data");
});

test("the chart's restore Job keeps and prints only the first failure that a pod reports", async () => {
  const printed = vi.spyOn(console, "error").mockImplementation(() => undefined);
  onTestFinished(() => printed.mockRestore());
  const { relayed } = await relayOf(undefined);
  expect(await relayed.readOffer()).toEqual(OFFER);
  await relayed.readOffer("first");
  expect([await relayed.readOffer("second"), printed.mock.calls]).toEqual([
    { ...OFFER, failure: "first" },
    [["first"]],
  ]);
});
