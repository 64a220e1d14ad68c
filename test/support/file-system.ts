// A file system for one pod's volume, on a loop device, which a test can freeze as a volume snapshot does. Needs root.
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync } from "node:fs";
import { launch } from "./processes.js";

const run = (program: string, ...args: string[]) => execFileSync(program, args, { stdio: "pipe" });

export class FileSystem {
  #thaw?: () => Promise<unknown>;

  constructor(readonly path: string) {
    mkdirSync(path, { recursive: true });
    try {
      run("truncate", "--size=2G", `${path}.img`);
      run("mkfs.ext4", "-q", "-O", "^has_journal", `${path}.img`);
      run("mount", "-o", "loop,noatime", `${path}.img`, path);
    } catch (cause) {
      throw new Error("This test freezes real file systems. Run it as root, with e2fsprogs and loop devices.", {
        cause,
      });
    }
  }

  /**
   * Freezes the file system. A process that waits on a frozen file system cannot be killed, so the shell that runs `fsfreeze`
   * also thaws the file system if the test dies.
   */
  async freeze() {
    const script = `trap '' INT TERM HUP; fsfreeze --freeze "$0" && echo && read line; fsfreeze --unfreeze "$0"`;
    const holder = launch("sh", ["-c", `exec 3<&0; (${script}) <&3`, this.path]);
    const ended = once(holder, "close");
    this.#thaw = () => (holder.stdin.end(), ended);
    await once(holder.stdout, "data");
  }

  async thaw() {
    await this.#thaw?.();
    this.#thaw = undefined;
  }

  unmount() {
    run("umount", "--lazy", this.path);
  }
}
