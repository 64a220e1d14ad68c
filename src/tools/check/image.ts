// What an image's name says about the server in it.

/** Docker's official image, also through a mirror; and MongoDB's own, whose entrypoint is a port of that one's. */
const KNOWN_MAKES =
  /^((docker\.io\/)?mongo|(.*\/)?library\/mongo|(.*\/)?mongodb\/mongodb-(community|enterprise)-server)$/;
/** The newest release of each major version, for a tag such as `4`. */
const LAST_MINOR: Readonly<Record<string, string>> = { 2: "6", 3: "6", 4: "4", 8: "9" };
const NEWEST = 99;

export interface Image {
  /** Its entrypoint passes on the args, and binds every address unless they name one. */
  readonly known: boolean;
  /** Such as 7.0. Absent when the name does not show it. */
  readonly version?: number;
}

export function readImage(reference = ""): Image {
  const [, name = "", tag, digest] = /^(.*?)(?::([^:/@]+))?(@.*)?$/s.exec(reference.trim()) ?? [];
  if (!KNOWN_MAKES.test(name)) return { known: false };
  const [, major, minor = LAST_MINOR[major ?? ""] ?? "0"] = /^(\d{1,2})(?:\.(\d))?(?!\d)/.exec(tag ?? "") ?? [];
  if (major !== undefined) return { known: true, version: Number(`${major}.${minor}`) };
  return { known: true, version: !digest && (tag ?? "latest") === "latest" ? NEWEST : undefined };
}

export const nameOfVersion = (version: number): string =>
  version >= 8.9 ? "A current MongoDB" : `MongoDB ${version.toFixed(1)}`;
