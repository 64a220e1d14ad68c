// Models what a person declares (users, the administrator's password, the set's settings, a feature compatibility version and a
// certificate), and checks that the modelled mongods, and the Secret with a user's connection string, end up with the declared values.
import type { ModelledApi } from "./api.js";
import type { Replication, Server } from "./replication.js";

export class Declarations {
  readonly #users;
  /** When the simulated users file was written. Each version of the file is later than every version before it. */
  readonly #asOf: number;
  readonly #settings;
  readonly #password: string;

  constructor(
    private readonly mongo: Replication,
    private readonly api: ModelledApi,
    private readonly edition: number,
  ) {
    this.#password = `password ${edition}`;
    // The second user is listed only in this version of the simulated users file, so the sidecar must drop that user once the file changes.
    this.#users = ["app", `guest ${edition}`].map((name) => ({
      name,
      database: "admin",
      roles: [],
      password: () => this.#password,
    }));
    this.#asOf = 1 + Math.max(0, ...[...mongo.userMarks.values()].map(({ listedAt }) => listedAt));
    mongo.documents.set("made by hand", "its own password");
    this.#settings = { heartbeatTimeoutSecs: 1 + edition };
  }

  get #release() {
    return `${2 + this.edition}.0`;
  }

  /** What the sidecar beside `server` reads: each declared value, together with the value that the mongod has now. */
  read(server: Server, local) {
    const { documents, userMarks } = this.mongo;
    const [served, inFile] = [{ fingerprint: server.certificate }, { fingerprint: `renewal ${this.edition}` }];
    server.certificateInFile = inFile.fingerprint;
    const certificate = server.answers ? { served, inFile, trust: "" } : undefined;
    if (!local.writable) return { certificate, faults: [] };
    const accountOf = ({ name }) =>
      documents.has(name)
        ? { roles: [], samePassword: documents.get(name) === this.#password, mark: userMarks.get(name) }
        : undefined;
    const { password, resourceVersion } = this.api.secret;
    const secretUpdateOf = ({ name }) =>
      name === "app" && password !== this.#password
        ? { name, resourceVersion, data: () => ({ password: this.#password }) }
        : undefined;
    return {
      certificate,
      outdatedAdmin: documents.get("admin") === this.#password ? undefined : { ...this.#users[0], name: "admin" },
      users: this.#users.map((user) => ({
        user,
        account: accountOf(user),
        unknownRoles: [],
        secretUpdate: secretUpdateOf(user),
      })),
      userList: { names: new Set(this.#users.map(({ name }) => `${name}@admin`)), asOf: this.#asOf },
      unlistedUsers: [...userMarks]
        .filter(([name]) => !this.#users.some((user) => user.name === name))
        .map(([name, mark]) => ({ name, database: "admin", mark })),
      settings: this.#settings,
      writeConcern: { wanted: "majority", held: documents.get("w") },
      featureVersion: {
        wanted: this.#release,
        held: documents.get("features") ?? "1.0",
        servers: new Map(local.config.members.map(({ host }) => [host, this.#release])),
      },
      faults: [],
    };
  }

  areKeptOn(primary: Server) {
    const { documents } = this.mongo;
    return (
      [documents.get("app"), documents.get("admin"), this.api.secret.password].every(
        (each) => each === this.#password,
      ) &&
      documents.has("made by hand") &&
      [...documents.keys()].filter((name) => name.startsWith("guest")).join() === `guest ${this.edition}` &&
      documents.get("w") === "majority" &&
      parseFloat(documents.get("features")) >= parseFloat(this.#release) &&
      primary.config.settings?.heartbeatTimeoutSecs === 1 + this.edition &&
      primary.certificate === `renewal ${this.edition}`
    );
  }
}
