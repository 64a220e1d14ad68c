# The values that hold Kubernetes structures, and the fields of those structures. Kubernetes may drop an unknown field without a word.
values:
  affinity: Affinity
  arbiter.resources: ResourceRequirements
  backup.extraEnv: EnvVar
  backup.extraVolumeMounts: VolumeMount
  backup.extraVolumes: Volume
  backup.resources: ResourceRequirements
  backup.scratch: Volume
  containerSecurityContext: SecurityContext
  extraContainers: Container
  extraInitContainers: Container
  extraVolumes: Volume
  metrics.exporter.resources: ResourceRequirements
  mongod.extraEnv: EnvVar
  mongod.extraVolumeMounts: VolumeMount
  mongod.resources: ResourceRequirements
  networkPolicy.clients: NetworkPolicyPeer
  networkPolicy.monitoring: NetworkPolicyPeer
  podSecurityContext: PodSecurityContext
  restore.extraEnv: EnvVar
  restore.extraVolumeMounts: VolumeMount
  restore.extraVolumes: Volume
  sidecar.extraVolumeMounts: VolumeMount
  sidecar.resources: ResourceRequirements
  tolerations: Toleration
  topologySpreadConstraints: TopologySpreadConstraint

# "field:Type" is a field that holds that type, or a list of it. "field=A|B" is a field that takes only those words.
types:
  Affinity: nodeAffinity:NodeAffinity podAffinity:PodAffinity podAntiAffinity:PodAffinity
  Capabilities: add drop
  ConfigMapVolumeSource: defaultMode items:KeyToPath name optional
  Container: >-
    args command env:EnvVar envFrom:EnvFromSource image imagePullPolicy=Always|IfNotPresent|Never lifecycle livenessProbe:Probe name
    ports:ContainerPort readinessProbe:Probe resizePolicy resources:ResourceRequirements restartPolicy restartPolicyRules
    securityContext:SecurityContext startupProbe:Probe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty
    volumeDevices volumeMounts:VolumeMount workingDir
  ContainerPort: containerPort hostIP hostPort name protocol=SCTP|TCP|UDP
  EmptyDirVolumeSource: medium sizeLimit
  EnvFromSource: configMapRef prefix secretRef
  EnvVar: name value valueFrom:EnvVarSource
  EnvVarSource: configMapKeyRef:SecretKeySelector fieldRef fileKeyRef resourceFieldRef secretKeyRef:SecretKeySelector
  IPBlock: cidr except
  KeyToPath: key mode path
  LabelSelector: matchExpressions:LabelSelectorRequirement matchLabels
  LabelSelectorRequirement: key operator=DoesNotExist|Exists|In|NotIn values
  NetworkPolicyPeer: ipBlock:IPBlock namespaceSelector:LabelSelector podSelector:LabelSelector
  NodeAffinity: >-
    preferredDuringSchedulingIgnoredDuringExecution:PreferredSchedulingTerm requiredDuringSchedulingIgnoredDuringExecution:NodeSelector
  NodeSelector: nodeSelectorTerms:NodeSelectorTerm
  NodeSelectorRequirement: key operator=DoesNotExist|Exists|Gt|In|Lt|NotIn values
  NodeSelectorTerm: matchExpressions:NodeSelectorRequirement matchFields:NodeSelectorRequirement
  PersistentVolumeClaimVolumeSource: claimName readOnly
  PodAffinity: >-
    preferredDuringSchedulingIgnoredDuringExecution:WeightedPodAffinityTerm requiredDuringSchedulingIgnoredDuringExecution:PodAffinityTerm
  PodAffinityTerm: >-
    labelSelector:LabelSelector matchLabelKeys mismatchLabelKeys namespaceSelector:LabelSelector namespaces topologyKey
  PodSecurityContext: >-
    appArmorProfile fsGroup fsGroupChangePolicy=Always|OnRootMismatch runAsGroup runAsNonRoot runAsUser seLinuxChangePolicy
    seLinuxOptions seccompProfile:SeccompProfile supplementalGroups supplementalGroupsPolicy sysctls windowsOptions
  PreferredSchedulingTerm: preference:NodeSelectorTerm weight
  Probe: >-
    exec failureThreshold grpc httpGet initialDelaySeconds periodSeconds successThreshold tcpSocket terminationGracePeriodSeconds
    timeoutSeconds
  ResourceRequirements: claims limits requests
  SeccompProfile: localhostProfile type=Localhost|RuntimeDefault|Unconfined
  SecretKeySelector: key name optional
  SecretVolumeSource: defaultMode items:KeyToPath optional secretName
  SecurityContext: >-
    allowPrivilegeEscalation appArmorProfile capabilities:Capabilities privileged procMount readOnlyRootFilesystem runAsGroup
    runAsNonRoot runAsUser seLinuxOptions seccompProfile:SeccompProfile windowsOptions
  Toleration: effect=NoExecute|NoSchedule|PreferNoSchedule key operator=Equal|Exists|Gt|Lt tolerationSeconds value
  TopologySpreadConstraint: >-
    labelSelector:LabelSelector matchLabelKeys maxSkew minDomains nodeAffinityPolicy nodeTaintsPolicy topologyKey
    whenUnsatisfiable=DoNotSchedule|ScheduleAnyway
  Volume: >-
    awsElasticBlockStore azureDisk azureFile cephfs cinder configMap:ConfigMapVolumeSource csi downwardAPI
    emptyDir:EmptyDirVolumeSource ephemeral fc flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi name nfs
    persistentVolumeClaim:PersistentVolumeClaimVolumeSource photonPersistentDisk portworxVolume projected quobyte rbd scaleIO
    secret:SecretVolumeSource storageos vsphereVolume
  VolumeMount: mountPath mountPropagation name readOnly recursiveReadOnly subPath subPathExpr
  WeightedPodAffinityTerm: podAffinityTerm:PodAffinityTerm weight
