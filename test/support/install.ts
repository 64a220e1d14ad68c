// Installs mongod, kube-apiserver and mongodump in advance, for a test run whose private network cannot reach conda-forge.
import { findMongod, findTool } from "./programs.js";

await findMongod();
findTool("kube-apiserver");
findTool("mongodump");
