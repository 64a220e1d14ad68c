// For mongosh. Runs each script in SCRIPTS once, and only in a new set. The set itself remembers which have run.
{
  const { env } = process;
  const read = (path) => fs.readFileSync(path, "utf8").replace(/[\r\n]+$/, "");
  const login = env.MONGODB_PASSWORD_FILE
    ? [(env.MONGODB_USERNAME || read(env.MONGODB_USERNAME_FILE)).trim(), read(env.MONGODB_PASSWORD_FILE)]
    : [];
  const uri = env.MONGODB_URI.replace(
    "//",
    login.length > 0 ? "//" + login.map(encodeURIComponent).join(":") + "@" : "//",
  );
  let connection;
  // The set and its administrator may not be there yet.
  for (const last = Date.now() + 600000; !connection;) {
    try {
      connection = new Mongo(uri + "&w=majority");
    } catch (error) {
      if (Date.now() > last) throw new Error("The set cannot be used: " + (error.codeName || error.name));
      sleep(1000);
    }
  }
  const records = connection.getDB("config").getCollection("mongo_k8s_sidecar_init");
  const isRestore = Boolean(env.IS_RESTORE);
  if (!isRestore && !records.findOne()) {
    // An application may write before this Job starts. The set is still new if it was initiated recently, and its oplog shows the
    // creation of every database.
    const local = connection.getDB("local");
    const initiatedAt = local.getCollection("system.replset").findOne().settings.replicaSetId.getTimestamp();
    const isRecent = Date.now() - initiatedAt.getTime() < 1000 * Number(env.NEW_SET_SECONDS);
    for (const name of connection.getDBNames()) {
      if (["admin", "config", "local"].includes(name)) continue;
      if (isRecent && local.getCollection("oplog.rs").findOne({ op: "c", ns: name + ".$cmd" })) continue;
      throw new Error(
        `The set is not new: it has the database ${name}. No script was run. Remove initScripts, and run by hand those that the set needs.`,
      );
    }
  }
  records.updateOne(
    { _id: "scripts" },
    { $setOnInsert: { version: 1, finished: isRestore, done: [] } },
    { upsert: true },
  );
  const { finished, done } = records.findOne();
  if (finished) print("The scripts have run already, or the set was restored, so no script is run.");
  for (const name of finished ? [] : fs.readdirSync(env.SCRIPTS).sort()) {
    if (!name.endsWith(".js") || done.includes(name)) continue;
    print("Running " + name);
    db = connection.getDB("test");
    load(env.SCRIPTS + "/" + name);
    records.updateOne({ _id: "scripts" }, { $push: { done: name } });
  }
  records.updateOne({ _id: "scripts" }, { $set: { finished: true } });
}
quit(0);
