// `mongo-k8s-secrets`, which the chart's Job runs. It is a separate program so that the sidecar never loads the X.509 library.
import { messageOf } from "../../core/values.js";
import { Api } from "../../io/kube/api.js";
import { generator } from "./generator.js";
import { runJob } from "./job.js";
import { parseWanted } from "./wanted.js";

try {
  const wanted = parseWanted(process.argv[2]);
  await runJob(new Api({}), wanted, generator, console.log);
} catch (error) {
  console.error(messageOf(error));
  process.exitCode = 1;
}
