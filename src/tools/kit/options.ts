// The options of `startReplicaSet`, with their defaults. An option that MongoMemoryReplSet also has keeps its name.
import * as z from "zod/mini";
import { MAX_MEMBERS } from "../../core/configuration.js";
import type { Schema } from "../../core/values.js";
import { aFunction, optionsObject, parseOptions, SETTING_NAMES } from "../library/options.js";
import type { LogLine, ReplicaSetOptions } from "./types.js";

/** The validated options of `startReplicaSet`, as they are sent to the child process. */
export type SetOptions = Pick<ReplicaSetOptions, "version" | "binary" | "login" | "dbName"> &
  Required<Pick<ReplicaSetOptions, "members" | "name" | "args" | "settings">>;

const SIZE_ERROR = `expected a whole number from 1 to ${MAX_MEMBERS}`;
export const setSize: Schema<number> = z.coerce
  .number(SIZE_ERROR)
  .check(z.refine((size) => Number.isInteger(size) && size >= 1 && size <= MAX_MEMBERS, SIZE_ERROR));

export const databaseName: Schema<string> = z
  .string()
  .check(
    z.regex(
      /^[^/\\. "$\0]{0,63}$/,
      'expected the name of a database: up to 63 characters, without / \\ . " $ or spaces',
    ),
  );

/** The flags of mongod that the test kit sets itself, or that would hide mongod's process or log from the kit. */
const RESERVED_FLAG = /^(-f|--(port|dbpath|bind_ip(_all)?|replSet|(no)?auth|keyFile|config|fork|logpath|syslog))(=|$)/;
const mongodArgument = z.string().check(
  z.refine((argument) => !RESERVED_FLAG.test(argument), {
    error: ({ input }) =>
      `${String(input)} cannot be given, because the test kit controls mongod's address, files and log. Use the option name for the set's name, and login for authentication.`,
  }),
);

const settings = z.record(
  z.string().check(z.refine((name) => SETTING_NAMES.includes(name))),
  z.pipe(
    z.optional(z.union([z.string(), z.number(), z.boolean()], "expected a string")),
    z.transform((value) => String(value ?? "")),
  ),
  {
    error: ({ code }) =>
      code === "invalid_key" ? "not a setting. Use a name from docs/settings.md." : "expected an object",
  },
);

const filledString = z.string().check(z.minLength(1, "expected a string that is not empty"));

/** For each option of MongoMemoryReplSet that `startReplicaSet` takes in another form, the advice that the error message gives. */
const ADVICE = {
  replSet: "Give count, name, dbName, args and storageEngine at the top level.",
  instanceOpts: "All members have the same options: use members and args.",
  auth: "Use login: { username, password }.",
  configSettings: "Use settings, such as MONGO_SIDECAR_ELECTION_TIMEOUT_SECONDS.",
};

const schema = optionsObject(
  {
    members: z.optional(setSize),
    count: z.optional(setSize),
    name: z._default(z.string().check(z.regex(/^[\w.-]+$/, "expected letters, digits, and _ . -")), "rs0"),
    dbName: z.optional(databaseName),
    args: z._default(z.array(mongodArgument, "expected an array of strings"), []),
    storageEngine: z.optional(
      z.literal("wiredTiger", "expected wiredTiger, because a member must keep its data across a restart"),
    ),
    binary: z.optional(z.string("expected the path of a mongod. To choose a version, use the option version.")),
    version: z.optional(z.string()),
    login: z.optional(optionsObject({ username: filledString, password: filledString })),
    settings: z._default(settings, {}),
    onLog: z.optional(aFunction<(line: LogLine) => void>()),
  } satisfies Record<keyof ReplicaSetOptions, unknown>,
  ADVICE,
).check(
  z.refine(
    ({ members, count }) => members === undefined || count === undefined,
    "count is another name for members. Give only one of them.",
  ),
);

export function readOptions(given: unknown): SetOptions & Pick<ReplicaSetOptions, "onLog"> {
  const { members, count, ...options } = parseOptions("startReplicaSet", schema, given);
  return { ...options, members: members ?? count ?? 3 };
}
