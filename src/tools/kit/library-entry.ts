// The entry of dist/library.cjs, which holds everything that needs the MongoDB driver. That bundle is loaded as a module for
// `startSidecar`, and is run as a program for the test kit's child process and for the demo.
import { startSidecar } from "../library/sidecar.js";
import { messageOf } from "../../core/values.js";
import { demo } from "./demo.js";
import { runHost } from "./host.js";

export { startSidecar };

if (require.main === module && process.argv[2] === "host") runHost();
else if (require.main === module)
  demo().then(
    (code) => process.exit(code),
    (error: unknown) => {
      console.error(messageOf(error));
      process.exit(2);
    },
  );
