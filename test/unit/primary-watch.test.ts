// Which pod is watched, and asked after a loss, when the list of pods and the primary disagree.
import { expect, test } from "vitest";
import { Listings } from "../../src/sidecar/listings.js";
import { PrimaryWatch } from "../../src/sidecar/primary-watch.js";
import { given, THREE } from "../support/given.js";

const original = () => given(THREE).from(1).snapshot;
const replaced = () => given(THREE).from(1).pod(0, { uid: "new", ip: "10.0.0.9" }).snapshot;

function ipLostAfter(...follows) {
  let close;
  const mongods = { watch: (_pod, _naming, onClose) => (close = onClose) };
  const watch = new PrimaryWatch(
    mongods,
    () => 0,
    () => {},
  );
  for (const [{ view }, current] of follows) watch.follow(view, current);
  close();
  return watch.takeLoss().pod.ips[0];
}

test("a force-deleted primary stays watched", () => {
  expect(ipLostAfter([original(), true], [replaced(), true])).toBe("10.0.0.0");
});

test("a pod that was taken from an old list gives way to the listed one", () => {
  expect(ipLostAfter([original(), false], [replaced(), true])).toBe("10.0.0.9");
});

test("a list that arrives during the election does not drop the lost primary", async () => {
  const listings = new Listings({ read: async () => ({ discovery: replaced().cluster }) });
  await listings.read(false);
  const abandoned = listings.read(false);
  listings.recall(original().cluster.pods[0]);
  await abandoned;
  expect(listings.remembered.discovery.pods.map(({ ips }) => ips[0])).toEqual(["10.0.0.0", "10.0.0.1", "10.0.0.2"]);
  await listings.read(false);
  expect(listings.remembered.discovery.pods[0].ips).toEqual(["10.0.0.9"]);
});
