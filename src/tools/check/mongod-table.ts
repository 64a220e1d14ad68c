// Tables of the options that mongod takes. test/mongod/check-options.test.ts compares the tables with real servers.

const words = (text: string): string[] => text.trim().split(/\s+/);

/** mongod's command-line flags that take no value. */
export const SWITCHES = words(`
  auth noauth bind_ip_all configsvr shardsvr cpu directoryperdb fork ipv6 logappend noscripting notablescan nounixsocket quiet
  syslog transitionToAuth upgrade repair wiredTigerDirectoryForIndexes journal nojournal verbose
  tlsAllowConnectionsWithoutCertificates tlsAllowInvalidCertificates tlsAllowInvalidHostnames tlsOnNormalPorts
  sslAllowConnectionsWithoutCertificates sslAllowInvalidCertificates sslAllowInvalidHostnames sslOnNormalPorts
  smallfiles noprealloc nopreallocj rest httpinterface nohttpinterface jsonp master slave quota noIndexBuildRetry`);

export const WITH_VALUES = words(`
  bind_ip clusterAuthMode clusterIpSourceAllowlist config configExpand dbpath filePermissions journalCommitInterval keyFile
  listenBacklog logRotate logpath maxConns networkMessageCompressors oplogMinRetentionHours oplogSize pidfilepath port profile
  replSet setParameter slowOpSampleRate slowms storageEngine syncdelay syslogFacility timeStampFormat timeZoneInfo unixSocketPrefix
  tlsCAFile tlsCRLFile tlsCertificateKeyFile tlsCertificateKeyFilePassword tlsClusterCAFile tlsClusterFile tlsClusterPassword
  tlsDisabledProtocols tlsLogVersions tlsMode sslCAFile sslCRLFile sslPEMKeyFile sslPEMKeyPassword sslClusterFile sslMode
  wiredTigerCacheSizeGB wiredTigerCollectionBlockCompressor wiredTigerIndexPrefixCompression wiredTigerJournalCompressor
  wiredTigerEngineConfigString enableFreeMonitoring nssize`);

export const NUMERIC_OPTIONS = words("maxConns oplogMinRetentionHours oplogSize slowms wiredTigerCacheSizeGB");
export const FILE_OPTIONS = words(
  "keyFile tlsCertificateKeyFile tlsCAFile tlsClusterFile sslPEMKeyFile sslCAFile sslClusterFile",
);

/**
 * For each option that mongod no longer has, the first MongoDB version that refuses it. The sidecar needs 4.4, so earlier removals are
 * listed as 4.4.
 */
export const REMOVED_IN: Readonly<Record<string, number>> = {
  ...Object.fromEntries(
    words(
      "smallfiles noprealloc nopreallocj nssize rest httpinterface nohttpinterface jsonp master slave quota noIndexBuildRetry",
    ).map((name) => [name, 4.4]),
  ),
  journal: 6.1,
  nojournal: 6.1,
  enableFreeMonitoring: 7.1,
};

/** Maps each setting of mongod's configuration file to the flag that it stands for. */
export const FLAG_BY_CONFIG_KEY: Readonly<Record<string, string>> = {
  "net.bindIp": "bind_ip",
  "net.bindIpAll": "bind_ip_all",
  "net.port": "port",
  "net.ipv6": "ipv6",
  "net.maxIncomingConnections": "maxConns",
  "net.compression.compressors": "networkMessageCompressors",
  "net.unixDomainSocket.enabled": "nounixsocket",
  "net.http.enabled": "httpinterface",
  "net.tls.mode": "tlsMode",
  "net.tls.certificateKeyFile": "tlsCertificateKeyFile",
  "net.tls.CAFile": "tlsCAFile",
  "net.tls.clusterFile": "tlsClusterFile",
  "net.tls.allowConnectionsWithoutCertificates": "tlsAllowConnectionsWithoutCertificates",
  "net.tls.allowInvalidCertificates": "tlsAllowInvalidCertificates",
  "net.tls.allowInvalidHostnames": "tlsAllowInvalidHostnames",
  "net.ssl.mode": "sslMode",
  "net.ssl.PEMKeyFile": "sslPEMKeyFile",
  "net.ssl.CAFile": "sslCAFile",
  "net.ssl.allowConnectionsWithoutCertificates": "sslAllowConnectionsWithoutCertificates",
  "operationProfiling.mode": "profile",
  "operationProfiling.slowOpThresholdMs": "slowms",
  "processManagement.fork": "fork",
  "processManagement.pidFilePath": "pidfilepath",
  "processManagement.timeZoneInfo": "timeZoneInfo",
  "replication.replSetName": "replSet",
  "replication.replSet": "replSet",
  "replication.oplogSizeMB": "oplogSize",
  "security.authorization": "auth",
  "security.keyFile": "keyFile",
  "security.clusterAuthMode": "clusterAuthMode",
  "security.transitionToAuth": "transitionToAuth",
  "security.javascriptEnabled": "noscripting",
  "sharding.clusterRole": "clusterRole",
  "storage.dbPath": "dbpath",
  "storage.directoryPerDB": "directoryperdb",
  "storage.engine": "storageEngine",
  "storage.journal.enabled": "journal",
  "storage.journal.commitIntervalMs": "journalCommitInterval",
  "storage.oplogMinRetentionHours": "oplogMinRetentionHours",
  "storage.smallFiles": "smallfiles",
  "storage.mmapv1.smallFiles": "smallfiles",
  "storage.mmapv1.preallocDataFiles": "noprealloc",
  "storage.wiredTiger.engineConfig.cacheSizeGB": "wiredTigerCacheSizeGB",
  "storage.wiredTiger.engineConfig.journalCompressor": "wiredTigerJournalCompressor",
  "storage.wiredTiger.collectionConfig.blockCompressor": "wiredTigerCollectionBlockCompressor",
  "systemLog.destination": "syslogFacility",
  "systemLog.path": "logpath",
  "systemLog.logAppend": "logappend",
  "systemLog.quiet": "quiet",
  "systemLog.verbosity": "verbose",
};
