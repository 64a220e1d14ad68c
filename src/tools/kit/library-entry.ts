// dist/library.cjs: all that needs the driver. The package's entry loads it only for `startSidecar`, and runs it as a program for the rest.
import { startSidecar } from "../library/sidecar.js";
import { messageOf } from "../../core/values.js";
import { demo } from "./demo.js";
import { host } from "./host.js";

export { startSidecar };

if (require.main === module && process.argv[2] === "host") host();
else if (require.main === module)
  demo().then(
    (code) => process.exit(code),
    (error: unknown) => {
      console.error(messageOf(error));
      process.exit(2);
    },
  );
