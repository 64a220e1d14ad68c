// Reads and writes the objects of a backup store, in the layout that docs/backups.md describes.
// The key of a slice or a check holds all that planning needs. Only a base has a manifest that must be read.
import { createHash, randomBytes } from "node:crypto";
import { Readable } from "node:stream";
import { buffer, json } from "node:stream/consumers";
import { promisify } from "node:util";
import { gunzip, gzip } from "node:zlib";
import { BSON } from "mongodb";
import * as z from "zod/mini";
import { InputError } from "../../core/values.js";
import { type Base, type Catalog, type Check, expired, formatWall, type Point, type Slice } from "./catalog.js";
import { documentsIn } from "./oplog.js";
import type { Store } from "./store.js";

const VERSION = 1;
export const DAY_MS = 86_400_000;
const SLICE_KEY = /^slices\/(\d+-\d+-\d+-\d+)_(\d+-\d+-\d+-\d+)_([\da-f]{64})\.bson\.gz$/;
const CHECK_KEY = /^checks\/(\w+)-(\d+)\.json$/;
const BASE_KEY = /^bases\/(\w+)\.(json|archive\.gz)$/;

const point = z.object({ seconds: z.number(), increment: z.number(), term: z.number(), wall: z.number() });
const manifest = z.object({ setId: z.string(), server: z.string(), end: point, bytes: z.number(), sha256: z.string() });

/** An object in the store differs from what was written, or a slice does not continue the oplog before it. */
export class DamageError extends InputError {
  constructor(
    readonly key: string,
    how = "is damaged",
  ) {
    super(`${key} ${how}.`);
  }
}

const nameOf = ({ seconds, increment, term, wall }: Point): string => [seconds, increment, term, wall].join("-");
const sha256Of = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex");
const compactTimeOf = (wall: number): string => formatWall(wall).replace(/[-:.]/g, "");
export const newBaseId = (): string => `${compactTimeOf(Date.now())}_${randomBytes(4).toString("hex")}`;
export const archiveKey = (id: string): string => `bases/${id}.archive.gz`;
const manifestKey = (id: string): string => `bases/${id}.json`;

function pointNamed(name = ""): Point {
  const [seconds = 0, increment = 0, term = 0, wall = 0] = name.split("-").map(Number);
  return { seconds, increment, term, wall };
}

function sliceAt(key: string): Slice[] {
  const [, from, to, sha256] = SLICE_KEY.exec(key) ?? [];
  return sha256 ? [{ key, from: pointNamed(from), to: pointNamed(to), sha256 }] : [];
}

function checkAt(key: string): Check[] {
  const [, base, to] = CHECK_KEY.exec(key) ?? [];
  return base ? [{ key, base, to: Number(to) }] : [];
}

function requireVersion(key: string, version: unknown): void {
  if (typeof version === "number" && version > VERSION)
    throw new InputError(`${key} has format ${version}, which needs a newer mongo-k8s-sidecar.`);
}

export class Repository {
  /** The store's contents as of the last `refresh`, plus what this process has written since. */
  catalog: Catalog = { bases: [], slices: [], checks: [] };

  constructor(readonly store: Store) {}

  async refresh(): Promise<Catalog> {
    const list = (folder: string): Promise<string[]> => this.store.list(folder);
    const [files, slices, checks] = await Promise.all([list("bases"), list("slices"), list("checks")]);
    const ids = files.flatMap((key) => BASE_KEY.exec(key)?.[1] ?? []);
    const completeIds = ids.filter((id, index) => ids.indexOf(id) !== index);
    const bases = await Promise.all(completeIds.map((id) => this.#readBase(id)));
    return (this.catalog = { bases: bases.flat(), slices: slices.flatMap(sliceAt), checks: checks.flatMap(checkAt) });
  }

  /** Writes a base's manifest. The base's archive is written first, and does not count as a base until the manifest exists. */
  async addBase({ id, ...base }: Base): Promise<void> {
    await this.#writeJson(manifestKey(id), base);
    this.catalog = { ...this.catalog, bases: [...this.catalog.bases, { id, ...base }] };
  }

  async addSlice(from: Point, to: Point, entries: readonly Uint8Array[]): Promise<void> {
    const bytes = await promisify(gzip)(Buffer.concat([BSON.serialize({ version: VERSION }), ...entries]), {
      level: 1,
    });
    const key = `slices/${nameOf(from)}_${nameOf(to)}_${sha256Of(bytes)}.bson.gz`;
    await this.store.write(key, Readable.from([bytes]));
    this.catalog = { ...this.catalog, slices: [...this.catalog.slices, ...sliceAt(key)] };
  }

  async addCheck(base: string, to: number, found: object): Promise<void> {
    const key = `checks/${base}-${to}.json`;
    if (this.catalog.checks.some((check) => check.key === key)) return;
    await this.#writeJson(key, found);
    this.catalog = { ...this.catalog, checks: [...this.catalog.checks, ...checkAt(key)] };
  }

  async readSlice({ key, sha256 }: Slice): Promise<Buffer[]> {
    const bytes = await buffer(await this.store.read(key));
    if (sha256Of(bytes) !== sha256) throw new DamageError(key);
    const [header = Buffer.alloc(0), ...entries] = documentsIn(await promisify(gunzip)(bytes));
    requireVersion(key, BSON.deserialize(header).version);
    return entries;
  }

  async verifyArchive({ id, sha256 }: Base): Promise<void> {
    const hash = createHash("sha256");
    for await (const chunk of await this.store.read(archiveKey(id))) hash.update(chunk as Buffer);
    if (hash.digest("hex") !== sha256) throw new DamageError(archiveKey(id));
  }

  /**
   * Deletes what has expired, and returns the number of objects deleted. A base is deleted before its slices, so an interruption leaves
   * no base without its slices.
   */
  async deleteBefore(cutoff: number): Promise<number> {
    const catalog = await this.refresh();
    const { bases, slices, checks } = expired(catalog, cutoff);
    const kept = catalog.bases.filter((base) => !bases.includes(base)).map(({ id }) => id);
    // Besides the expired bases, delete the files of dumps that began over a day ago and still lack an archive or a valid manifest.
    const files = (await this.store.list("bases")).filter((key) => {
      const id = BASE_KEY.exec(key)?.[1];
      return (
        id !== undefined &&
        !kept.includes(id) &&
        (id < compactTimeOf(Date.now() - DAY_MS) || bases.some((base) => base.id === id))
      );
    });
    const keys = [...files, ...[...checks, ...slices].map(({ key }) => key)];
    for (const key of keys) await this.store.remove(key);
    if (keys.length > 0) await this.refresh();
    return keys.length;
  }

  /** A base whose manifest is damaged is treated as missing. */
  async #readBase(id: string): Promise<Base[]> {
    const read = await json(await this.store.read(manifestKey(id))).catch((error: unknown) => {
      if (!(error instanceof SyntaxError)) throw error;
    });
    requireVersion(manifestKey(id), (read as { version?: unknown } | undefined)?.version);
    const { data } = manifest.safeParse(read);
    return data ? [{ id, ...data }] : [];
  }

  #writeJson(key: string, value: object): Promise<void> {
    return this.store.write(key, Readable.from([Buffer.from(JSON.stringify({ version: VERSION, ...value }))]));
  }
}
