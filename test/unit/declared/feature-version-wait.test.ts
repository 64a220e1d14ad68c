// What the `status` command says while a declared feature compatibility version cannot be set yet.
import { expect, test } from "vitest";
import { fullName, given } from "../../support/given.js";

test.each([
  ["does not say which release it runs", undefined, /waits for mongo-2 \(which does not answer at mongo-2\.mongo\./],
  ["still runs the previous release", "7.0", /waits for mongo-2 \(which runs 7\.0\)/],
])("the warning about a pending feature compatibility version names the member that %s", (_name, release, words) => {
  const servers = new Map(
    ["8.0", "8.0", release].flatMap((each, ordinal) => (each ? [[fullName(ordinal), each]] : [])),
  );
  const declared = { faults: [], featureVersion: { wanted: "8.0", held: "7.0", servers } };
  expect(given("0:primary 1:secondary 2:arbiter").with({ extras: { declared } }).status().warnings).toEqual([
    { pod: "mongo-0", reason: "feature-version-behind", message: expect.stringMatching(words) },
  ]);
});
