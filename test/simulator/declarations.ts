// Models what a person declares (a user, the set's settings, a feature compatibility version and a certificate), and checks that
// the modelled mongods end up with the declared values.
import type { Replication, Server } from "./replication.js";

export class Declarations {
  readonly #user;
  readonly #settings;
  readonly #password: string;

  constructor(
    private readonly mongo: Replication,
    private readonly edition: number,
  ) {
    this.#password = `password ${edition}`;
    this.#user = { name: "app", database: "admin", roles: [], password: () => this.#password };
    this.#settings = { heartbeatTimeoutSecs: 1 + edition };
  }

  get #release() {
    return `${2 + this.edition}.0`;
  }

  /** What the sidecar beside `server` reads: each declared value, together with the value that the mongod has now. */
  read(server: Server, local) {
    const { documents } = this.mongo;
    const [served, inFile] = [{ fingerprint: server.certificate }, { fingerprint: `renewal ${this.edition}` }];
    server.certificateInFile = inFile.fingerprint;
    const certificate = server.answers ? { served, inFile, trust: "" } : undefined;
    if (!local.writable) return { certificate, faults: [] };
    const account = documents.has("app")
      ? { roles: [], samePassword: documents.get("app") === this.#password }
      : undefined;
    return {
      certificate,
      users: [{ user: this.#user, account, unknownRoles: [] }],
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
      documents.get("app") === this.#password &&
      documents.get("w") === "majority" &&
      parseFloat(documents.get("features")) >= parseFloat(this.#release) &&
      primary.config.settings?.heartbeatTimeoutSecs === 1 + this.edition &&
      primary.certificate === `renewal ${this.edition}`
    );
  }
}
