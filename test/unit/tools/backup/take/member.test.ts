// The record of a backup's fsyncLock in the backup store.
import { expect, test } from "vitest";
import { Member } from "../../../../../src/tools/backup/take/member.js";
import { temporaryStore } from "../../../../support/backup-store.js";

test("a person's fsyncLock is left in place even if the backup store has refused to delete the record of an earlier backup's lock", async () => {
  const { repository, store } = temporaryStore();
  store.remove = () => Promise.reject(new Error("Access denied"));
  let locks = 0;
  const run = async ({ lock, fsyncUnlock }) => {
    locks += lock ? 1 : fsyncUnlock ? -1 : 0;
    return { inprog: [], fsyncLock: locks > 0 };
  };
  const member = new Member({ member: () => ({ run }) }, "m:1", repository);
  await member.whileLocked(async () => undefined);
  await run({ lock: true });
  await expect(member.releaseAbandonedLock()).rejects.toThrow("someone else has locked");
  expect(locks).toBe(1);
});
