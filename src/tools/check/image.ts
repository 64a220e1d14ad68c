// Works out from an image's name whether it is a known MongoDB image, and which version of the server it holds.

/**
 * Matches Docker's official image, also through a mirror, and MongoDB's own images, whose entrypoint script behaves like the official
 * image's.
 */
const KNOWN_IMAGES =
  /^((docker\.io\/)?mongo|(.*\/)?library\/mongo|(.*\/)?mongodb\/mongodb-(community|enterprise)-server)$/;
/** The minor version that a tag such as `4` stands for: the newest release of that major version. */
const LAST_MINOR: Readonly<Record<string, string>> = { 2: "6", 3: "6", 4: "4", 8: "9" };
const VERSION_OF_LATEST = 99;

export interface Image {
  /** Whether the image has the official entrypoint, which passes the args to mongod, and binds every address unless the args name one. */
  readonly known: boolean;
  /** The server's version, such as 7.0. Absent when the image's name does not show the version. */
  readonly version?: number;
}

export function readImage(reference = ""): Image {
  const [, name = "", tag, digest] = /^(.*?)(?::([^:/@]+))?(@.*)?$/s.exec(reference.trim()) ?? [];
  if (!KNOWN_IMAGES.test(name)) return { known: false };
  const [, major, minor = LAST_MINOR[major ?? ""] ?? "0"] = /^(\d{1,2})(?:\.(\d))?(?!\d)/.exec(tag ?? "") ?? [];
  if (major !== undefined) return { known: true, version: Number(`${major}.${minor}`) };
  return { known: true, version: !digest && (tag ?? "latest") === "latest" ? VERSION_OF_LATEST : undefined };
}

export const nameOfVersion = (version: number): string =>
  version >= 8.9 ? "A current MongoDB" : `MongoDB ${version.toFixed(1)}`;
