// Reads and writes base backups, oplog slices and records in a backup store, verifies their checksums, and keeps the store's catalog.
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { crc32, gunzip, gzip } from "node:zlib";
import { BSON } from "mongodb";
import type * as z from "zod/mini";
import {
  type Base,
  type Catalog,
  type Check,
  EMPTY_CATALOG,
  type OplogRange,
  type Owner,
  type Slice,
  withoutCovered,
  withRange,
} from "../decisions/catalog.js";
import { documentsIn } from "../decisions/oplog.js";
import { ENCRYPTED_SUFFIX } from "./encryption.js";
import * as layout from "./layout.js";
import { DamageError, keysIn, type Store } from "./store.js";

type Update = (catalog: Catalog) => Catalog;

const ZLIB_CHUNK_BYTES = 256 * 1024;
const sha256Of = (bytes: Buffer): string => createHash("sha256").update(bytes).digest("hex");
/** A part's checksum is a CRC-32, because SHA-256 takes longer than reading and writing the part. */
const crc32Of = (bytes: Buffer): string => crc32(bytes).toString(16).padStart(8, "0");
const suffixIf = (encrypted: boolean): string => (encrypted ? ENCRYPTED_SUFFIX : "");
const unlessDamaged = <T>(read: Promise<T>): Promise<T | undefined> =>
  read.catch((error: unknown) => (error instanceof DamageError ? undefined : Promise.reject(error)));

export class Repository {
  /** The backup store's contents as of the last `refresh`, plus what this process has written since. */
  catalog = EMPTY_CATALOG;
  /** For each listing of the backup store (`refresh`) that is under way, what this process has written since that listing began. */
  readonly #writtenDuringListing = new Set<Update[]>();

  constructor(
    readonly store: Store,
    /** Whether new base backups and oplog slices are encrypted. */
    readonly encrypts = false,
  ) {}

  async refresh(): Promise<Catalog> {
    const written: Update[] = [];
    this.#writtenDuringListing.add(written);
    const listed = await this.#list().finally(() => this.#writtenDuringListing.delete(written));
    return (this.catalog = written.reduce((catalog, update) => update(catalog), listed));
  }

  async #list(): Promise<Catalog> {
    const [markers, baseKeys, checkKeys] = await Promise.all(
      ["damaged", "bases", "checks"].map((folder) => keysIn(this.store, folder)),
    );
    const damaged = (markers ?? []).map(layout.keyMarkedBy);
    const ids = new Set(baseKeys?.flatMap((key) => layout.baseIdIn(key) ?? []));
    const bases: Base[] = [];
    for (const id of [...ids].filter((each) => !damaged.includes(layout.manifestKey(each)))) {
      const base = this.catalog.bases.find((known) => known.id === id) ?? (await this.#readBase(id));
      const hasManifest = baseKeys?.includes(layout.manifestKey(id));
      if (base && hasManifest && (base.kind === "files" || baseKeys?.includes(layout.archiveKey(id)))) bases.push(base);
    }
    let ranges: OplogRange[] = [];
    for await (const slice of this.allSlices()) if (!damaged.includes(slice.key)) ranges = withRange(ranges, slice);
    const checks = (checkKeys ?? []).flatMap((key) => layout.checkAt(key) ?? []);
    // The record of which set owns the backup store is read last, so that no listed oplog slice or base backup is on a later branch of the
    // oplog's history than that record names. A restore does not need the record, so a damaged record stops only the commands that write,
    // which call `readOwner` themselves.
    return { owner: await unlessDamaged(this.readOwner()), bases, ranges, checks, damaged };
  }

  #update(update: Update): void {
    this.catalog = update(this.catalog);
    for (const written of this.#writtenDuringListing) written.push(update);
  }

  async readOwner(): Promise<Owner | undefined> {
    const key = (await keysIn(this.store, "owner")).at(-1);
    return key === undefined ? undefined : this.#readRecord(key, layout.ownerSchema);
  }

  /**
   * Writes a record of which set owns the backup store, and returns the record that counts afterwards. That is another set's if both
   * claimed the store at once.
   */
  async addOwner(claimed: Owner): Promise<Owner | undefined> {
    await this.writeRecord(layout.newOwnerKey(claimed), claimed);
    const owner = await this.readOwner();
    this.#update((catalog) => ({ ...catalog, owner }));
    return owner;
  }

  /** Writes a part of a base backup, and returns its checksum. */
  async addPart(id: string, index: number, part: Buffer): Promise<string> {
    await this.store.write(layout.partKey(id, index, suffixIf(this.encrypts)), part);
    return crc32Of(part);
  }

  readPart(id: string, { encrypted, parts }: layout.FilesManifest, index: number, spare: Buffer): Promise<Buffer> {
    return this.#readVerified(layout.partKey(id, index, suffixIf(encrypted)), crc32Of, parts[index], spare);
  }

  /** Writes a base backup's manifest. The base's parts are written first, and count for nothing until the manifest exists. */
  async addBase(id: string, manifest: layout.FilesManifest): Promise<Base> {
    await this.writeRecord(layout.manifestKey(id), manifest);
    const base = layout.baseOf(id, manifest);
    this.#update((catalog) => ({ ...catalog, bases: [...catalog.bases.filter((each) => each.id !== id), base] }));
    return base;
  }

  readManifest(id: string): Promise<layout.Manifest> {
    return this.#readRecord(layout.manifestKey(id), layout.manifestSchema);
  }

  /** A base backup whose manifest is damaged is treated as missing. */
  #readBase(id: string): Promise<Base | undefined> {
    return unlessDamaged(this.readManifest(id).then((manifest) => layout.baseOf(id, manifest)));
  }

  /** Lists every oplog slice in the backup store, damaged or not, in the order of the seconds at which the slices begin. */
  async *allSlices(): AsyncGenerator<Slice> {
    for await (const key of this.store.list("slices")) {
      const slice = layout.sliceAt(key);
      if (slice) yield slice;
    }
  }

  /** Lists the undamaged oplog slices that `isWanted` accepts, in order, without any whose entries are all in another. */
  async findSlices(isWanted: (slice: Slice) => boolean): Promise<Slice[]> {
    const found: Slice[] = [];
    for await (const slice of this.allSlices())
      if (isWanted(slice) && !this.catalog.damaged.includes(slice.key)) found.push(slice);
    return withoutCovered(found);
  }

  async addSlice(range: OplogRange, entries: readonly Uint8Array[]): Promise<void> {
    const plain = Buffer.concat([BSON.serialize({ version: layout.VERSION }), ...entries]);
    const compressed = await promisify(gzip)(plain, { level: 1, chunkSize: ZLIB_CHUNK_BYTES });
    const key = layout.sliceKey(range, sha256Of(compressed), plain.length, suffixIf(this.encrypts));
    await this.store.write(key, compressed);
    // A damaged oplog slice that is made again from the same oplog entries has the same key.
    if (this.catalog.damaged.includes(key)) await this.store.remove(layout.damageKey(key));
    this.#update((catalog) => ({
      ...catalog,
      ranges: withRange(catalog.ranges, range),
      damaged: catalog.damaged.filter((each) => each !== key),
    }));
  }

  async readSlice({ key, sha256 }: Slice): Promise<Buffer[]> {
    const plain = await promisify(gunzip)(await this.#readVerified(key, sha256Of, sha256));
    const entries = documentsIn(plain);
    layout.requireKnownVersion(key, BSON.deserialize(entries.shift() as Buffer).version);
    return entries;
  }

  async addCheck(result: Omit<Check, "key">, found: object): Promise<void> {
    const check = { ...result, key: layout.checkKey(result) };
    await this.writeRecord(check.key, found);
    this.#update((catalog) => ({ ...catalog, checks: [...catalog.checks, check] }));
  }

  /**
   * Records in the backup store that an oplog slice, or the base backup to which an object belongs, is damaged. The catalog then leaves it
   * out.
   */
  async markDamaged({ key, message }: DamageError): Promise<void> {
    const id = layout.baseIdIn(key);
    await this.writeRecord(layout.damageKey(id ? layout.manifestKey(id) : key), { message });
    await this.refresh();
  }

  writeRecord(key: string, record: object): Promise<void> {
    return this.store.write(key, Buffer.from(JSON.stringify({ version: layout.VERSION, ...record })));
  }

  async #readRecord<T>(key: string, schema: z.ZodMiniType<T>): Promise<T> {
    const bytes = await this.store.read(key);
    try {
      const record = JSON.parse(String(bytes)) as { version?: unknown } | null;
      layout.requireKnownVersion(key, record?.version);
      const { data } = schema.safeParse(record);
      if (data) return data;
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    throw new DamageError(key);
  }

  async #readVerified(
    key: string,
    checksumOf: (bytes: Buffer) => string,
    checksum: string | undefined,
    spare?: Buffer,
  ): Promise<Buffer> {
    const bytes = await this.store.read(key, undefined, spare);
    if (!bytes) throw new DamageError(key, "is missing");
    if (checksumOf(bytes) !== checksum) throw new DamageError(key);
    return bytes;
  }
}
