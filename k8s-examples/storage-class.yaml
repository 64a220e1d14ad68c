# WaitForFirstConsumer makes each disk in the zone where its pod was scheduled. With Immediate, a disk
# can land in a zone that has no node for the pod. Name this class in the volumeClaimTemplates.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: mongo }
# Your cloud's CSI driver.
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
reclaimPolicy: Retain
allowVolumeExpansion: true
