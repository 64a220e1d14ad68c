// Installs the servers, for a run that will have no way to conda-forge.
import { findMongod, findTool } from "./programs.js";

await findMongod();
findTool("kube-apiserver");
findTool("mongodump");
