// Plans a restore of one collection or database into a live set (`--only`). Every refusal comes before the first write.
import { InputError } from "../../../core/values.js";
import { isInScope } from "./losses.js";

/**
 * What a restore with `--only` does about the live collection: leave it and use another name, add to it, or move it aside. "new" requires
 * that there is none.
 */
export type OnlyMode = { readonly kind: "new" | "merge" | "replace" } | { readonly kind: "as"; readonly name: string };

export interface Listed {
  /** The database and the collection, such as shop.orders. */
  readonly namespace: string;
  readonly type: "collection" | "capped" | "view" | "timeseries";
}

export interface OnlyStep {
  readonly source: Listed;
  /** The database and collection in the live set that the restored collection goes to. */
  readonly target: string;
  readonly action: "create" | "merge" | "replace" | "leave";
}

const NAMESPACE = /^[^/\\. "$\0]{1,63}(\.[^$\0]+)?$/;
const RESERVED = /^(admin|config|local)(\.|$)|^[^.]+\.system\./i;

/** Parses `database` or `database.collection`. */
export function parseScope(label: string, typed: string): string {
  const scope = typed.trim();
  if (!NAMESPACE.test(scope) || Buffer.byteLength(scope) > 255)
    throw new InputError(
      `${label} is ${JSON.stringify(scope.slice(0, 300))}: expected a database, or a collection such as shop.orders.`,
    );
  if (RESERVED.test(scope)) throw new InputError(`${label} is ${scope}, which holds MongoDB's own data.`);
  return scope;
}

export function splitNamespace(namespace: string): [database: string, collection: string] {
  const [database = "", ...rest] = namespace.split(".");
  return [database, rest.join(".")];
}

/**
 * The database or collection that `--as` names as the target of a restore. For a collection, a name without a dot is a collection in the
 * same database.
 */
export function scopeAs(scope: string, typedName: string): string {
  const [[database, collection], name] = [splitNamespace(scope), typedName.trim()];
  if (!collection && name.includes("."))
    throw new InputError(`--only names a database, so --as must too, and not ${name}.`);
  return parseScope("--as", collection && !name.includes(".") ? `${database}.${name}` : name);
}

function actionFor(source: Listed, live: Listed | undefined, { kind }: OnlyMode): OnlyStep["action"] {
  if (!live) return "create";
  if (kind === "new" || kind === "as")
    throw new InputError(
      `${live.namespace} exists. Use --as NAME to restore beside it, --merge to add what is missing, or --replace to move it aside.`,
    );
  // A MongoDB view holds no documents, so restoring a view leaves the live view of that name as it is.
  if (source.type === "view" && live.type === "view") return "leave";
  const allowed = kind === "merge" ? ["collection"] : ["collection", "capped"];
  const other = [live, source].find(({ type }) => !allowed.includes(type));
  if (other)
    throw new InputError(
      `${other.namespace} is of the kind "${other.type}", for which MongoDB cannot do a --${kind}. Use --as NAME.`,
    );
  return kind;
}

export function planOnly(
  scope: string,
  mode: OnlyMode,
  restored: readonly Listed[],
  live: readonly Listed[],
): OnlyStep[] {
  const sources = restored.filter(({ namespace }) => isInScope(namespace, scope));
  if (sources.length === 0) {
    const similar = restored.find(({ namespace }) => isInScope(namespace.toLowerCase(), scope.toLowerCase()));
    const hint = similar
      ? `Letter case counts, and there was ${similar.namespace}.`
      : `\`backup find ${scope}\` gives the time before its drop.`;
    throw new InputError(`${scope} did not exist at that time. ${hint}`);
  }
  const targetScope = mode.kind === "as" ? mode.name : scope;
  return sources.map((source) => {
    const target = targetScope + source.namespace.slice(scope.length);
    const existing = live.find(({ namespace }) => namespace === target);
    return { source, target, action: actionFor(source, existing, mode) };
  });
}
