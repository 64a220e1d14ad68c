// Which Secrets to write. A key, password or CA that exists is never replaced; what follows from them is kept up to date.
import { withoutLineEnd } from "../../io/input/text-file.js";
import { InputError } from "../../core/values.js";
import { keepEarlierSecrets } from "./migration.js";
import type { WantedSecrets, WantedUser } from "./wanted.js";
import { changesAnything, changesTo, KEPT, type Contents, type Found, type Write } from "./write.js";

export interface Pair {
  readonly certificate: string;
  readonly key: string;
}
/** Keys and certificates are PEM. */
export interface Generator {
  text(length: number): string;
  key(): string;
  authority(key: string): string;
  certificate(commonName: string, names: readonly string[], key: string, authority: Pair): string;
  namesIn(certificate: string): string[];
}

const PASSWORD_LENGTH = 32;
const KEYFILE_LENGTH = 756;

function tlsContents(
  { tlsSecret, certificate }: WantedSecrets,
  found: Found,
  generator: Generator,
): [string, Contents][] {
  if (!tlsSecret || !certificate) return [];
  const { caSecret, commonName, names } = certificate;
  const tls = found.get(tlsSecret)?.data ?? {};
  const ca = found.get(caSecret)?.data ?? {};
  const combined = (key: string, signed: string): Contents => ({ "tls-combined.pem": `${key}\n${signed}` });

  const held = tls["tls.crt"] ? generator.namesIn(tls["tls.crt"]).map((name) => name.toLowerCase()) : [];
  const lacking = names.filter((name) => !held.includes(name.toLowerCase()));
  if (tls["tls.crt"] && tls["tls.key"] && tls["ca.crt"] && lacking.length === 0)
    return [[tlsSecret, combined(tls["tls.key"], tls["tls.crt"])]];

  const isFirst = !(tls["ca.crt"] || tls["tls.crt"] || ca["tls.crt"] || ca["tls.key"]);
  const caKey = isFirst ? generator.key() : ca["tls.key"];
  const trusted = isFirst && caKey ? generator.authority(caKey) : ca["tls.crt"];
  if (!caKey || !trusted || (tls["ca.crt"] && !tls["ca.crt"].includes(trusted.trim())))
    throw new InputError(
      `The Secret ${tlsSecret} needs a certificate for ${names.join(", ")}, and ${caSecret} does not hold the key of its CA. ` +
        "Nothing was changed. For a new CA, upgrade with replicas=0, delete those Secrets, and upgrade again.",
    );
  const key = tls["tls.key"] || generator.key();
  const signed = generator.certificate(commonName, names, key, { certificate: trusted, key: caKey });
  return [
    [caSecret, { "tls.crt": trusted, "tls.key": caKey }],
    [tlsSecret, { "ca.crt": tls["ca.crt"] || trusted, "tls.crt": signed, "tls.key": key, ...combined(key, signed) }],
  ];
}

const escaped = (text: string): string =>
  encodeURIComponent(text).replaceAll(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

function userContents(user: WantedUser, ca: Contents[string], found: Found, generator: Generator): Contents {
  const given = withoutLineEnd(found.get(user.existingSecret ?? "")?.data.password ?? "");
  const own = found.get(user.secret)?.data.password;
  const password = given || own || (user.existingSecret ? undefined : generator.text(PASSWORD_LENGTH));
  // An existing Secret may arrive after this Job. Until the next run, the login is left out.
  const login = password ? `${escaped(user.name)}:${escaped(withoutLineEnd(password))}@` : "";
  return {
    username: user.name,
    password,
    uri: `mongodb://${login}${user.address}`,
    "external-uri": user.externalAddress ? `mongodb://${login}${user.externalAddress}` : null,
    "ca.crt": ca,
  };
}

function authContents({ authSecret }: WantedSecrets, found: Found, generator: Generator): [string, Contents][] {
  if (!authSecret) return [];
  const { username, password, keyfile } = found.get(authSecret)?.data ?? {};
  const contents = {
    username: username || "admin",
    password: password || generator.text(PASSWORD_LENGTH),
    keyfile: keyfile || generator.text(KEYFILE_LENGTH),
  };
  return [[authSecret, contents]];
}

/** In the order in which to write them: the CA before what it signs, and last the login, for which new pods wait. */
export function planSecrets(wanted: WantedSecrets, found: Found, generator: Generator): Write[] {
  const { tlsSecret } = wanted;
  const tls = new Map(tlsContents(wanted, found, generator));
  const ca = tlsSecret ? (tls.get(tlsSecret)?.["ca.crt"] ?? found.get(tlsSecret)?.data["ca.crt"]) : null;
  const contents = new Map([
    ...tls,
    ...wanted.users.map((user) => [user.secret, userContents(user, ca, found, generator)] as const),
    ...authContents(wanted, found, generator),
  ]);
  const writes = [...contents].map(([name, data]): Write => {
    const stored = found.get(name);
    return {
      name,
      labels: changesTo(stored?.labels, wanted.labels),
      annotations: changesTo(stored?.annotations, { ...wanted.annotations, ...KEPT }),
      data: changesTo(stored?.data, data),
    };
  });
  return [...keepEarlierSecrets(wanted, found, [...contents.keys()]), ...writes.filter(changesAnything)];
}
