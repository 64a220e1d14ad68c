// The options that mongod takes. test/mongod/check-options.test.ts holds this against the real servers.

const words = (text: string): string[] => text.trim().split(/\s+/);

/** They take no value. */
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

export const NUMBERS = words("maxConns oplogMinRetentionHours oplogSize slowms wiredTigerCacheSizeGB");
export const FILES = words(
  "keyFile tlsCertificateKeyFile tlsCAFile tlsClusterFile sslPEMKeyFile sslCAFile sslClusterFile",
);

/** The first version that refuses each. The sidecar needs 4.4, so nothing earlier is told apart. */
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

/** The settings of the configuration file, by the flags that they stand for. */
export const FILE_KEYS: Readonly<Record<string, string>> = {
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
