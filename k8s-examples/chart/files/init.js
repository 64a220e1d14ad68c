// For mongosh. Runs each script in SCRIPTS once, and only in a set that had no data. The set itself remembers which have run.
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
  let hasData = false;
  for (const name of connection.getDBNames()) hasData = hasData || !["admin", "config", "local"].includes(name);
  records.updateOne(
    { _id: "scripts" },
    { $setOnInsert: { version: 1, finished: hasData, done: [] } },
    { upsert: true },
  );
  const { finished, done } = records.findOne();
  if (finished) print("The set is not new, so no script is run.");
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
