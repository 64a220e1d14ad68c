#!/bin/sh
# Creates the two Secrets of this example: create-secrets.sh NAMESPACE [kubectl flags]
# The certificate lasts a year, and its CA's key is thrown away. In production, have cert-manager issue mongo-tls.
set -eu
namespace=${1:?usage: create-secrets.sh NAMESPACE [kubectl flags]}
shift
files=$(mktemp -d)
trap 'rm -rf "$files"' EXIT

openssl rand -base64 756 >"$files/keyfile"
openssl rand -hex 24 >"$files/password"
openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /CN=mongo-ca -keyout "$files/ca.key" -out "$files/ca.crt" 2>/dev/null
openssl req -x509 -newkey rsa:2048 -nodes -days 365 -subj /O=mongo/CN=mongo -keyout "$files/tls.key" -out "$files/tls.crt" \
  -CA "$files/ca.crt" -CAkey "$files/ca.key" -addext basicConstraints=CA:FALSE \
  -addext "subjectAltName=DNS:*.mongo.$namespace.svc.cluster.local,DNS:mongo-primary.$namespace.svc.cluster.local"

kubectl "$@" -n "$namespace" create secret generic mongo-auth --from-literal=username=admin \
  --from-file="$files/keyfile" --from-file="$files/password"
kubectl "$@" -n "$namespace" create secret generic mongo-tls \
  --from-file="$files/ca.crt" --from-file="$files/tls.crt" --from-file="$files/tls.key"
