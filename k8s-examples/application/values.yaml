# The application is a mongosh script that writes to both databases once a second.
image: docker.io/library/mongo:8.0
command:
  - mongosh
  - --nodb
  - --quiet
  - --eval
  - |
    const databases = [process.env.ORDERS_URI, process.env.SESSIONS_URI].filter(Boolean).map((uri) => connect(uri));
    fs.writeFileSync("/tmp/logged-in", "");
    for (;;) {
      for (const database of databases) database.writes.insertOne({ at: new Date() });
      sleep(1000);
    }
# A new pod replaces the old one only once it has logged in. A password rotation relies on that.
readinessProbe: { exec: { command: [test, -e, /tmp/logged-in] }, periodSeconds: 2 }

# The user that the application logs in as. See "Rotate a password" in docs/runbooks.md.
user: app

orders:
  enabled: true
  auth:
    users: [{ name: app, database: orders, roles: [readWrite] }]

sessions:
  enabled: true
  replicas: 1
  auth:
    users: [{ name: app, database: sessions, roles: [readWrite] }]
