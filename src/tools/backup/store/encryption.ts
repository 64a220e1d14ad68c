// Encrypts a backup store's base backups and oplog slices with the user's key, in the message format of the AWS Encryption SDK
// (AES-256-GCM). The SDK is used as a local library, and calls no service.
import { createHash } from "node:crypto";
import { buildDecrypt } from "@aws-crypto/decrypt-node";
import { buildEncrypt } from "@aws-crypto/encrypt-node";
import { AlgorithmSuiteIdentifier, MultiKeyringNode } from "@aws-crypto/material-management-node";
import { RawAesKeyringNode, RawAesWrappingSuiteIdentifier } from "@aws-crypto/raw-aes-keyring-node";
import { InputError, messageOf } from "../../../core/values.js";
import { DamageError, type Store } from "./store.js";

/** An object in the backup store is encrypted if its name ends in this suffix. */
export const ENCRYPTED_SUFFIX = ".encrypted";
const FRAME_BYTES = 1024 * 1024;

const [{ encrypt }, { decrypt }] = [buildEncrypt(), buildDecrypt()];

/** Encrypts backups with the first of its keys, and decrypts with any of them. Each key has 32 bytes. */
export class Cipher {
  readonly #keyrings: RawAesKeyringNode[];

  constructor(keys: readonly Uint8Array[]) {
    this.#keyrings = keys.map(
      (key) =>
        new RawAesKeyringNode({
          keyNamespace: "mongo-k8s-sidecar",
          keyName: createHash("sha256").update(key).digest("hex").slice(0, 16),
          // The AWS Encryption SDK wants a buffer that shares its memory with nothing else.
          unencryptedMasterKey: new Uint8Array(key),
          wrappingSuite: RawAesWrappingSuiteIdentifier.AES256_GCM_IV12_TAG16_NO_PADDING,
        }),
    );
  }

  async encrypt(plain: Buffer): Promise<Buffer> {
    const options = {
      suiteId: AlgorithmSuiteIdentifier.ALG_AES256_GCM_IV12_TAG16_HKDF_SHA512_COMMIT_KEY,
      frameLength: FRAME_BYTES,
    };
    return (await encrypt(this.#keyrings[0] as RawAesKeyringNode, plain, options)).result;
  }

  async decrypt(encrypted: Buffer): Promise<Buffer> {
    return (await decrypt(new MultiKeyringNode({ children: this.#keyrings }), encrypted)).plaintext;
  }
}

/** Wraps a backup store, so that objects whose keys end in `ENCRYPTED_SUFFIX` are encrypted when written, and decrypted when read. */
export function withEncryption(store: Store, cipher: Cipher | undefined): Store {
  const cipherFor = (key: string): Cipher | undefined => {
    if (!key.endsWith(ENCRYPTED_SUFFIX)) return undefined;
    if (!cipher)
      throw new InputError("These backups are encrypted. Set MONGO_BACKUP_KEY_FILE to a file with their key.");
    return cipher;
  };
  return {
    list: (folder) => store.list(folder),
    remove: (key) => store.remove(key),
    write: async (key, contents) => store.write(key, (await cipherFor(key)?.encrypt(contents)) ?? contents),
    async read(key, range, spare) {
      const [needed, stored] = [cipherFor(key), await store.read(key, range, spare)];
      if (!needed || !stored) return stored;
      return needed.decrypt(stored).catch((error: unknown) => {
        // The AWS Encryption SDK gives this message when the object was encrypted with none of the given keys.
        if (!messageOf(error).includes("unencryptedDataKey has not been set")) throw new DamageError(key);
        throw new InputError(`${key} was encrypted with a key that MONGO_BACKUP_KEY_FILE does not have.`);
      });
    },
  };
}
