// How a user's password gets into its connection strings, and how a refused patch of its Secret is reported.
import { expect, test } from "vitest";
import { loginInUri, urisWithLogin } from "../../../src/core/connection-strings.js";
import { ApiError } from "../../../src/io/kube/error.js";
import { updateSecret } from "../../../src/io/kube/secrets.js";

test.each([
  ["mongodb://app:old@a,b/shop?replicaSet=rs0", "mongodb://o%27neil:p%40%24%26@a,b/shop?replicaSet=rs0"],
  ["mongodb://a,b/shop?appName=x@y", "mongodb://o%27neil:p%40%24%26@a,b/shop?appName=x@y"],
  ["mongodb+srv://app:un@escaped@a", "mongodb+srv://o%27neil:p%40%24%26@a"],
  ["not a connection string", "not a connection string"],
])("when a user's login changes, the connection string %s becomes %s", (uri, expected) =>
  expect(urisWithLogin({ uri, other: uri }, loginInUri("o'neil", "p@$&"))).toEqual({ uri: expected }),
);

test.each([
  [409, "stale"],
  [403, "refused"],
  [422, "refused"],
  [500, "uncertain"],
])(
  "HTTP status %d in reply to a patch of a user's Secret gives the outcome %s, and the API server's message, which may quote the Secret, is left out",
  async (status, result) => {
    const api = { call: () => Promise.reject(new ApiError(status, "the value hunter2 is not allowed")) };
    const outcome = await updateSecret(api, { name: "app", resourceVersion: "1", data: () => ({ uri: "hunter2" }) });
    expect(outcome).toMatchObject({ result, detail: expect.not.stringContaining("hunter2") });
  },
);
