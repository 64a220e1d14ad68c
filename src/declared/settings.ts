// Plans the steps that give the replica set its declared settings and default write concern. A setting that is not declared is
// never changed.
import type { Declared, SetSettings } from "../core/declared.js";
import type { PrimaryView } from "../core/view.js";
import { onPrimary, propose, type DeclaredPlan, type Proposal } from "../executor/step.js";

function planConfigurationSettings(settings: SetSettings, view: PrimaryView): Proposal[] {
  const held = view.config.settings ?? {};
  const differing = Object.entries(settings).filter(([name, value]) => held[name as keyof SetSettings] !== value);
  if (differing.length === 0 || !view.source.committed) return [];
  const step = onPrimary(view, { kind: "set-settings", settings: Object.fromEntries(differing) });
  const message = `Set ${differing.map(([name, value]) => `${name} to ${value}`).join(", ")}, as declared.`;
  return [propose(step, "declared-settings", message, [view.primary.name])];
}

function planWriteConcern({ writeConcern }: Declared, view: PrimaryView): Proposal[] {
  if (!writeConcern || writeConcern.held === writeConcern.wanted) return [];
  const step = onPrimary(view, { kind: "set-write-concern", w: writeConcern.wanted });
  const message = `Set the default write concern to w: ${writeConcern.wanted}, as declared.`;
  return [propose(step, "declared-settings", message, [view.primary.name])];
}

export function planSetSettings(declared: Declared, view: PrimaryView): DeclaredPlan {
  const { settings = {} } = declared;
  const { electionTimeoutMillis = Infinity } = { ...view.config.settings, ...settings };
  const writeConcern = planWriteConcern(declared, view);
  if ((settings.heartbeatIntervalMillis ?? 0) < electionTimeoutMillis)
    return { proposals: [...planConfigurationSettings(settings, view), ...writeConcern], problems: [] };
  const message = `MONGO_SIDECAR_HEARTBEAT_INTERVAL_SECONDS must be less than the election timeout, ${electionTimeoutMillis / 1000} s. The set's configuration keeps its settings.`;
  return { proposals: writeConcern, problems: [{ reason: "bad-declaration", message }] };
}
