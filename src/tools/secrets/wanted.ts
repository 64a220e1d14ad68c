// Parses the JSON argument in which the chart tells the Secrets Job what to make. It holds names and addresses, and nothing secret.
import * as z from "zod/mini";
import { InputError } from "../../core/values.js";

const name = z.string().check(z.regex(/^[a-z0-9][a-z0-9.-]*$/));
const texts = z.record(z.string(), z.string());
const user = z.strictObject({
  name: z.string(),
  secret: name,
  existingSecret: z.optional(name),
  /** The key of the password in `existingSecret`, if that key is not "password". */
  passwordKey: z.optional(z.string()),
  /** `address` and `externalAddress` are the part of a connection string after the login: the hosts, the database and the options. */
  address: z.string(),
  externalAddress: z.optional(z.string()),
});
const schema = z.strictObject({
  release: name,
  labels: texts,
  annotations: texts,
  /** The names of Secrets that an earlier release of the chart may have rendered, whether or not the current values use them. */
  earlier: z.array(name),
  /** Each member's PersistentVolumeClaim is named with this prefix, a dash and the pod's ordinal. */
  claimPrefix: name,
  /**
   * Present when the set is named after the alias that a parent chart gives this chart. An earlier chart ignored that alias, so the set's
   * volume claims may still have the name prefix that it used.
   */
  alias: z.optional(z.strictObject({ name: z.string(), formerClaimPrefix: name })),
  authSecret: z.optional(name),
  tlsSecret: z.optional(name),
  /** The certificate that the Job must issue. Absent when something other than the Job fills `tlsSecret`. */
  certificate: z.optional(z.strictObject({ caSecret: name, commonName: z.string(), names: z.array(z.string()) })),
  users: z.array(user),
});

export type WantedSecrets = z.infer<typeof schema>;
export type WantedUser = z.infer<typeof user>;

export function parseWanted(text = ""): WantedSecrets {
  try {
    return schema.parse(JSON.parse(text));
  } catch (error) {
    const fieldPath = error instanceof z.core.$ZodError ? error.issues[0]?.path.join(".") : "";
    throw new InputError(
      `${fieldPath ? `${fieldPath} is not valid in the argument` : "The argument is not the JSON"} that the Helm chart gives this command. Check the values, and that the image is as new as the chart.`,
    );
  }
}

export function secretsToRead({ earlier, authSecret, tlsSecret, certificate, users }: WantedSecrets): string[] {
  const ofUsers = users.flatMap(({ secret, existingSecret }) => [secret, existingSecret]);
  const names = [...earlier, authSecret, tlsSecret, certificate?.caSecret, ...ofUsers];
  return [...new Set(names)].filter((each) => each !== undefined);
}
