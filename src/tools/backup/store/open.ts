// Opens the backup store that a person has named, with the settings for S3 and for encryption from the environment.
import { resolve } from "node:path";
import { flag, InputError, messageOf, parseValue } from "../../../core/values.js";
import { readSecretFile, showPath } from "../../../io/input/text-file.js";
import type { Environment } from "../../../io/settings/environment.js";
import { DirectoryStore } from "./directory-store.js";
import { Cipher, withEncryption } from "./encryption.js";
import { Repository } from "./repository.js";
import { S3Store } from "./s3-store.js";
import type { Store } from "./store.js";

const [KEY_BYTES, MAX_KEYS] = [32, 100];

const textOf = (env: Environment, name: string): string | undefined => env[name]?.trim() || undefined;

function fileOf(env: Environment, name: string): string | undefined {
  const path = textOf(env, name);
  try {
    return path && readSecretFile(path);
  } catch (error) {
    throw new InputError(`${name} (${showPath(path ?? "")}) cannot be read: ${messageOf(error)}.`);
  }
}

function cipherOf(env: Environment): Cipher | undefined {
  const lines = fileOf(env, "MONGO_BACKUP_KEY_FILE")?.trim().split(/\s+/);
  if (!lines) return undefined;
  const keys = lines.map((line) => Buffer.from(line, /^[\da-f]{64}$/i.test(line) ? "hex" : "base64"));
  if (keys.length <= MAX_KEYS && keys.every(({ length }) => length === KEY_BYTES)) return new Cipher(keys);
  throw new InputError(
    `MONGO_BACKUP_KEY_FILE must hold a key of ${KEY_BYTES} random bytes, as \`openssl rand -base64 32\` prints it, and below it up to ${MAX_KEYS - 1} older keys.`,
  );
}

function openS3(bucket: string, path: string, env: Environment): Store {
  const [accessKeyId, secretAccessKey] = [textOf(env, "AWS_ACCESS_KEY_ID"), textOf(env, "AWS_SECRET_ACCESS_KEY")];
  const endpoint = textOf(env, "AWS_ENDPOINT_URL");
  if (endpoint && !/^https?:\/\/./i.test(endpoint))
    throw new InputError("AWS_ENDPOINT_URL must begin with https:// or http://.");
  return new S3Store({
    bucket: bucket.toLowerCase(),
    prefix: path.replace(/^\/+/, "").replace(/\/+|(?<=[^/])$/g, "/"),
    // The AWS SDK for JavaScript ignores AWS_DEFAULT_REGION and AWS_CA_BUNDLE, which the AWS command line reads.
    region: (textOf(env, "AWS_REGION") ?? textOf(env, "AWS_DEFAULT_REGION") ?? "us-east-1").toLowerCase(),
    ca: fileOf(env, "AWS_CA_BUNDLE"),
    endpoint,
    bucketInHost: parseValue(
      "MONGO_BACKUP_BUCKET_IN_HOST",
      textOf(env, "MONGO_BACKUP_BUCKET_IN_HOST") ?? "false",
      flag,
    ),
    credentials:
      accessKeyId && secretAccessKey
        ? { accessKeyId, secretAccessKey, sessionToken: textOf(env, "AWS_SESSION_TOKEN") }
        : undefined,
  });
}

function openStore(text: string, env: Environment): Store {
  const [, bucket, path = ""] = /^s3:\/\/([\w.-]+)(\/.*)?$/is.exec(text) ?? [];
  if (bucket) return openS3(bucket, path, env);
  if (text !== "" && !/^\w{2,}:/.test(text)) return new DirectoryStore(resolve(text));
  throw new InputError(
    "The store must be a directory, or s3://BUCKET/PATH. For an S3 server that is not Amazon's, set AWS_ENDPOINT_URL.",
  );
}

export function openRepository(typed: string, env: Environment): Repository {
  const cipher = cipherOf(env);
  return new Repository(withEncryption(openStore(typed.trim(), env), cipher), cipher !== undefined);
}
