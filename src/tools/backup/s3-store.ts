// A backup store in an S3 bucket. The client takes its endpoint, region and credentials from the usual AWS_ variables, files and roles.
import type { Readable } from "node:stream";
import { DeleteObjectCommand, GetObjectCommand, paginateListObjectsV2, S3Client } from "@aws-sdk/client-s3";
import { Upload } from "@aws-sdk/lib-storage";
import type { Environment } from "../../io/settings/environment.js";
import type { Store } from "./store.js";

const [MIN_PART_BYTES, MAX_PARTS] = [8 * 1024 * 1024, 10_000];

export class S3Store implements Store {
  readonly #client: S3Client;

  /** `prefix` is the path within the bucket. It is either empty, or ends in a slash. */
  constructor(
    private readonly bucket: string,
    private readonly prefix: string,
    env: Environment,
  ) {
    const [accessKeyId, secretAccessKey] = [env.AWS_ACCESS_KEY_ID?.trim(), env.AWS_SECRET_ACCESS_KEY?.trim()];
    const endpoint = env.AWS_ENDPOINT_URL?.trim();
    this.#client = new S3Client({
      region: env.AWS_REGION?.trim().toLowerCase() || "us-east-1",
      followRegionRedirects: true,
      ...(endpoint && { endpoint, forcePathStyle: true }),
      ...(accessKeyId &&
        secretAccessKey && {
          credentials: { accessKeyId, secretAccessKey, sessionToken: env.AWS_SESSION_TOKEN?.trim() || undefined },
        }),
      // The backups have their own SHA-256 checksums, and not every S3 server accepts the checksums that the AWS client adds.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: { connectionTimeout: 10_000, socketTimeout: 300_000 },
    });
  }

  async list(folder: string): Promise<string[]> {
    const keys: string[] = [];
    const request = { Bucket: this.bucket, Prefix: `${this.prefix}${folder}/` };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.#client }, request))
      keys.push(...Contents.map(({ Key = "" }) => Key.slice(this.prefix.length)));
    return keys;
  }

  async read(key: string): Promise<Readable> {
    return (await this.#client.send(new GetObjectCommand(this.#at(key)))).Body as Readable;
  }

  async write(key: string, contents: Readable, mostBytes = 0): Promise<void> {
    const partSize = Math.max(MIN_PART_BYTES, Math.ceil(mostBytes / MAX_PARTS));
    const params = { ...this.#at(key), Body: contents };
    await new Upload({ client: this.#client, params, partSize, queueSize: 2 }).done();
  }

  async remove(key: string): Promise<void> {
    await this.#client.send(new DeleteObjectCommand(this.#at(key)));
  }

  #at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.bucket, Key: this.prefix + key };
  }
}
