// Inserts documents as the bytes that they are. The driver would parse and serialise them, which reorders fields with numeric names,
// and changes some dates and regular expressions.
import { once } from "node:events";
import { connect } from "node:net";
import { BSON } from "mongodb";

const OP_MSG = 2013;
/** A reply's document follows the message's header, its flags and the kind of its first section. */
const REPLY_PREFIX_BYTES = 21;
/** mongod takes at most 100,000 documents in one `insert`. */
const MAX_DOCUMENTS = 50_000;

function int32(...values: number[]): Buffer {
  const bytes = Buffer.alloc(4 * values.length);
  for (const [index, value] of values.entries()) bytes.writeInt32LE(value, 4 * index);
  return bytes;
}

/** An OP_MSG with the command in its first section, and the documents in a document sequence. */
function insertMessage(documents: readonly Buffer[]): Buffer {
  const [command, name] = [BSON.serialize({ insert: "oplog.rs", $db: "local" }), Buffer.from("documents\0")];
  const sequenceBytes = documents.reduce((sum, { length }) => sum + length, 4 + name.length);
  const header = int32(REPLY_PREFIX_BYTES + command.length + 1 + sequenceBytes, 1, 0, OP_MSG, 0);
  return Buffer.concat([header, Buffer.of(0), command, Buffer.of(1), int32(sequenceBytes), name, ...documents]);
}

/** Appends oplog entries to `local.oplog.rs` of the standalone mongod at this Unix socket. Each batch must be under 48 MB. */
export async function appendToOplog(socketPath: string, batches: AsyncIterable<readonly Buffer[]>): Promise<void> {
  const socket = connect(socketPath);
  try {
    await once(socket, "connect");
    const chunks = socket[Symbol.asyncIterator]() as AsyncIterator<Buffer>;
    for await (const batch of batches)
      for (let at = 0; at < batch.length; at += MAX_DOCUMENTS) {
        const documents = batch.slice(at, at + MAX_DOCUMENTS);
        socket.write(insertMessage(documents));
        let reply = Buffer.alloc(0);
        while (reply.length < 4 || reply.length < reply.readInt32LE()) {
          const { done, value } = await chunks.next();
          if (done) throw new Error("mongod closed the connection while oplog entries were inserted.");
          reply = Buffer.concat([reply, value]);
        }
        const { n, errmsg, writeErrors } = BSON.deserialize(reply.subarray(REPLY_PREFIX_BYTES));
        if (n !== documents.length)
          throw new Error(`mongod refused an oplog entry: ${writeErrors?.[0].errmsg ?? errmsg}`);
      }
  } finally {
    socket.destroy();
  }
}
