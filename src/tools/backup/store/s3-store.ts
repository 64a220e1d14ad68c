// A backup store in an S3 bucket. The client takes its endpoint, region and credentials from the usual AWS_ variables, files and roles.
import { createHash } from "node:crypto";
import { Agent } from "node:https";
import type { Readable } from "node:stream";
import {
  DeleteObjectCommand,
  GetObjectCommand,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
  S3ServiceException,
} from "@aws-sdk/client-s3";
import { type ByteRange, type Store, withRetries } from "./store.js";

export interface S3Settings {
  readonly bucket: string;
  /** The backup store's path within the bucket. It is either empty, or ends in a slash. */
  readonly prefix: string;
  readonly region: string;
  readonly endpoint?: string;
  /** Whether requests to `endpoint` name the bucket in the host name, and not in the path. */
  readonly bucketInHost: boolean;
  /** The certificates of the CAs to trust, in place of the public ones. */
  readonly ca?: string;
  readonly credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

/** A request that the S3 server refuses, as for a wrong access key, is not retried, since it would be refused again. */
const mayPass = (error: Error): boolean =>
  !(error instanceof S3ServiceException) || error.$fault === "server" || error.$metadata.httpStatusCode === 429;

export class S3Store implements Store {
  readonly #client: S3Client;

  constructor(private readonly settings: S3Settings) {
    const { region, endpoint, bucketInHost, ca, credentials } = settings;
    this.#client = new S3Client({
      region,
      credentials,
      followRegionRedirects: true,
      ...(endpoint && { endpoint, forcePathStyle: !bucketInHost }),
      // Not every S3 server accepts the checksums that the AWS client adds. Every server accepts Content-MD5, which Object Lock needs.
      requestChecksumCalculation: "WHEN_REQUIRED",
      responseChecksumValidation: "WHEN_REQUIRED",
      requestHandler: {
        connectionTimeout: 10_000,
        socketTimeout: 60_000,
        httpsAgent: new Agent({ keepAlive: true, ca }),
      },
    });
  }

  async *list(folder: string): AsyncGenerator<string> {
    const { bucket, prefix } = this.settings;
    const request = { Bucket: bucket, Prefix: `${prefix}${folder}/` };
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.#client }, request))
      for (const { Key = "" } of Contents) yield Key.slice(prefix.length);
  }

  read(key: string, range?: ByteRange): Promise<Buffer | undefined> {
    const request = { ...this.#at(key), Range: range && `bytes=${range.start}-${range.end - 1}` };
    const download = async (): Promise<Buffer> =>
      Buffer.concat(await ((await this.#client.send(new GetObjectCommand(request))).Body as Readable).toArray());
    return withRetries(download, mayPass).catch((error: Error) =>
      error.name === "NoSuchKey" ? undefined : Promise.reject(error),
    );
  }

  async write(key: string, contents: Buffer): Promise<void> {
    const request = {
      ...this.#at(key),
      Body: contents,
      ContentMD5: createHash("md5").update(contents).digest("base64"),
    };
    await withRetries(() => this.#client.send(new PutObjectCommand(request)), mayPass);
  }

  async remove(key: string): Promise<void> {
    await this.#client.send(new DeleteObjectCommand(this.#at(key)));
  }

  #at(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.settings.bucket, Key: this.settings.prefix + key };
  }
}
