// A random workload for the backups' property test, and a reading of everything that a restore must bring back.
import { BSONRegExp, MongoNetworkError, MongoServerError, type MongoClient } from "mongodb";
import { contentsOf } from "./backups.js";
import { seededRandom } from "./random.js";

const PLAIN = ["a", "b", "c"];
const KINDS = {
  a: {},
  b: { validator: { $jsonSchema: { required: ["n"] } } },
  capped: { capped: true, size: 4096, max: 20 },
  clustered: { clusteredIndex: { key: { _id: 1 }, unique: true } },
  collated: { collation: { locale: "de", strength: 2 } },
  series: { timeseries: { timeField: "at", metaField: "tag" } },
  view: { viewOn: "a", pipeline: [{ $match: { n: { $gt: 10 } } }] },
};
const INDEXES = [
  { key: { n: 1, tag: -1 } },
  { key: { serial: 1 }, unique: true, sparse: true },
  { key: { list: 1 }, partialFilterExpression: { n: { $gt: 20 } } },
  { key: { tag: "hashed" } },
  { key: { text: "text" } },
  { key: { place: "2dsphere" } },
  { key: { "$**": 1 } },
  { key: { tag: 1 }, collation: { locale: "fr" } },
  // No document is old enough for a TTL index to delete, so the data change only when the workload changes them.
  { key: { at: 1 }, expireAfterSeconds: 2e9 },
].map((index, number) => ({ ...index, name: `index${number}` }));

/** One client's random operations on the databases `names`. The choices depend on the seed alone. */
export class Workload {
  readonly random: () => number;
  #serial: number;

  constructor(
    private readonly client: MongoClient,
    private readonly names: string[],
    seed: number,
    /** How often the server has accepted each kind of operation. */
    private readonly accepted: Record<string, number>,
  ) {
    this.random = seededRandom(seed);
    this.#serial = seed * 1e6;
  }

  below = (limit: number) => Math.floor(this.random() * limit);
  pick = <T>(choices: T[]) => choices[this.below(choices.length)];
  #db = () => this.client.db(this.names[this.random() < 0.75 ? 0 : 1]);
  #collection = (names = [...PLAIN, "capped", "clustered", "collated"]) => this.#db().collection(this.pick(names));
  #some = () => ({ n: { $gte: this.below(50) } });
  #documents = (limit: number) =>
    Array.from({ length: 1 + this.below(limit) }, () => ({
      _id: ++this.#serial,
      serial: this.#serial,
      n: this.below(50),
      tag: this.pick(["a", "A", "ä", "b"]),
      text: "word ".repeat(this.below(30)),
      list: [this.below(9), this.below(9)],
      place: [this.below(90), this.below(90)],
      at: new Date(1.7e12 + this.below(1e7)),
    }));
  #change = () =>
    this.pick<object>([
      { $inc: { n: 1 } },
      { $push: { list: { $each: [this.below(9)], $position: 0, $slice: 5 } } },
      { $unset: { text: 1 }, $set: { "inner.value": this.random() } },
      { $rename: { text: "renamed" } },
      [{ $set: { total: { $sum: "$list" } } }],
    ]);

  readonly #writes = {
    insert: () => this.#collection().insertMany(this.#documents(30)),
    update: () => this.#collection().updateOne(this.#some(), this.#change()),
    updateMany: () => this.#collection().updateMany(this.#some(), this.#change()),
    upsert: () => this.#collection().replaceOne({ _id: -this.below(5) }, { n: this.below(50) }, { upsert: true }),
    findAndModify: () => this.#collection().findOneAndUpdate(this.#some(), this.#change()),
    delete: () => this.#collection().deleteOne(this.#some()),
    deleteMany: () => this.#collection().deleteMany({ n: { $lt: this.below(25) } }),
    measure: () => this.#collection(["series"]).insertMany(this.#documents(20)),
    transaction: () => this.#transaction("commitTransaction", this.#documents(5)),
    abortedTransaction: () => this.#transaction("abortTransaction", this.#documents(5)),
  };

  readonly #others = {
    create: () => this.#create(this.#db(), this.pick(Object.keys(KINDS))),
    createIndex: () => this.#collection().createIndexes([this.pick(INDEXES)]),
    createTwoIndexes: () => this.#collection().createIndexes(INDEXES.slice(this.below(8)).slice(0, 2)),
    indexSeries: () => this.#collection(["series"]).createIndex({ tag: 1, at: -1 }),
    dropIndex: () => this.#onIndex((name, index) => ({ dropIndexes: name, index })),
    hideIndex: () => this.#onIndex((name, index) => ({ collMod: name, index: { name: index, hidden: true } })),
    validator: () =>
      this.#db().command({
        collMod: this.pick(PLAIN),
        validator: this.pick([{}, { n: { $lt: 60 } }, { tag: new BSONRegExp("(?i)^a", "x") }]),
        validationAction: this.pick(["warn", "error"]),
      }),
    changeView: () => this.#db().command({ collMod: "view", viewOn: this.pick(PLAIN), pipeline: [{ $limit: 3 }] }),
    deleteMeasurements: () => this.#collection(["series"]).deleteMany({ tag: this.pick(["a", "b"]) }),
    rename: () => this.#rename(this.names[0], this.names[0]),
    renameAcross: () => this.#rename(this.names[0], this.names[1]),
    drop: () => this.#collection([...PLAIN, ...Object.keys(KINDS)]).drop(),
    dropDatabase: () => this.client.db(this.names[1]).dropDatabase(),
    out: () =>
      this.#collection()
        .aggregate([{ $match: this.#some() }, { $out: { db: this.pick(this.names), coll: this.pick(PLAIN) } }])
        .toArray(),
    chunks: async () => {
      const [chunks, files_id] = [this.#collection(["fs.chunks"]), ++this.#serial];
      await chunks.createIndex({ files_id: 1, n: 1 }, { unique: true });
      await chunks.insertMany([0, 1].map((n) => ({ files_id, n, data: Buffer.alloc(261_120, this.below(256)) })));
    },
    createRole: () => this.#db().command({ createRole: `role${this.below(2)}`, roles: ["read"], privileges: [] }),
    createUser: () =>
      this.#db().command({ createUser: `user${this.below(2)}`, pwd: "pw", roles: [], mechanisms: ["SCRAM-SHA-1"] }),
    grant: () =>
      this.#db().command({ grantRolesToUser: `user${this.below(2)}`, roles: [this.pick(["role0", "read"])] }),
    dropAccount: () => this.#db().command(this.pick([{ dropUser: "user0" }, { dropRole: "role0" }])),
  };

  #create(db, name: string) {
    return db.createCollection(name, KINDS[name]);
  }

  #rename(from: string, to: string) {
    const [source, target] = this.pick([PLAIN, PLAIN.slice(1), ["c", "a"]]);
    return this.client
      .db("admin")
      .command({ renameCollection: `${from}.${source}`, to: `${to}.${target}`, dropTarget: true });
  }

  async #onIndex(command) {
    const [collection, choice] = [this.#collection(), this.random()];
    const indexes = await collection.indexes();
    const { name } = indexes[Math.ceil(choice * (indexes.length - 1))];
    await this.client.db(collection.dbName).command(command(collection.collectionName, name));
  }

  #transaction(ending: string, documents: object[], first = this.#collection(PLAIN)) {
    const [second, filter, change] = [this.#collection(["a", "clustered"]), this.#some(), this.#change()];
    return this.client.withSession(async (session) => {
      session.startTransaction();
      await first.insertMany(documents, { session });
      await second.updateOne(filter, change, { session });
      await second.deleteOne(filter, { session });
      await session[ending]();
    });
  }

  /**
   * The server refuses many random operations, and a failover interrupts some. Either way, a restore is compared with what the backed-up
   * set really holds.
   */
  async #attempt(name: string, operation: () => Promise<unknown>) {
    this.accepted[name] ??= 0;
    try {
      await operation();
      this.accepted[name] += 1;
    } catch (error) {
      if (!(error instanceof MongoServerError || error instanceof MongoNetworkError)) throw error;
    }
  }

  /** Creates one collection of each kind, with documents. */
  async prepare() {
    const db = this.client.db(this.names[0]);
    await Promise.all(Object.keys(KINDS).map((name) => this.#create(db, name)));
    const writable = Object.keys(KINDS).filter((name) => name !== "view");
    await Promise.all(writable.map((name) => db.collection(name).insertMany(this.#documents(30))));
  }

  async run(count: number) {
    for (let done = 0; done < count; done++)
      await this.#attempt(...this.pick(Object.entries(this.random() < 0.65 ? this.#writes : this.#others)));
  }

  /** Commits a transaction of 18 MB, which needs more than one oplog entry. */
  largeTransaction() {
    const documents = [1, 2, 3].map(() => ({ _id: ++this.#serial, text: "x".repeat(6e6) }));
    const large = this.client.db(this.names[0]).collection("large");
    return this.#attempt("largeTransaction", () => this.#transaction("commitTransaction", documents, large));
  }
}

export const applicationDatabases = async (client: MongoClient) =>
  (await client.db().admin().listDatabases({ nameOnly: true })).databases
    .map(({ name }) => name)
    .filter((name) => !["admin", "config", "local"].includes(name));

/**
 * Every application database's hashes, options, indexes and counts, and all users and roles, as the server gives them. `count` names the
 * driver's method for the counts: the backed-up set's estimated counts are wrong after a kill, but a restore's must be right.
 */
export async function stateOf(client: MongoClient, count: "countDocuments" | "estimatedDocumentCount") {
  const all = (db: string, name: string) => client.db(db).collection(name).find().sort({ _id: 1 }).toArray();
  const databases = {};
  for (const db of await applicationDatabases(client)) {
    const contents = await contentsOf(client, db);
    const counts = {};
    for (const { name, options } of contents.collections)
      if (!options.viewOn) counts[name] = await client.db(db).collection(name)[count]();
    // dbHash leaves out the buckets of a time series on some versions, so the measurements are compared too.
    if (contents.collections.length > 0) databases[db] = { ...contents, counts, series: await all(db, "series") };
  }
  return { databases, users: await all("admin", "system.users"), roles: await all("admin", "system.roles") };
}
