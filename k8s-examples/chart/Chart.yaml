apiVersion: v2
name: mongo
description: A MongoDB replica set on the official image, kept in step by mongo-k8s-sidecar
type: application
version: 1.2.0
appVersion: "8.0"
kubeVersion: ">=1.29.0-0"
