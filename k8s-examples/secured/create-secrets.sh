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
# In files, since LibreSSL (macOS) has neither OpenSSL's defaults nor its newer flags.
cat >"$files/config" <<END
[req]
distinguished_name = subject
[subject]
[authority]
basicConstraints = critical, CA:TRUE
keyUsage = critical, keyCertSign
subjectKeyIdentifier = hash
[member]
basicConstraints = CA:FALSE
authorityKeyIdentifier = keyid
subjectAltName = DNS:*.mongo.$namespace.svc.cluster.local, DNS:mongo-primary.$namespace.svc.cluster.local
END
request() { openssl req -config "$files/config" -newkey rsa:2048 -sha256 -nodes "$@"; }
request -x509 -extensions authority -days 365 -subj /CN=mongo-ca -keyout "$files/ca.key" -out "$files/ca.crt"
request -subj /O=mongo/CN=mongo -keyout "$files/tls.key" -out "$files/tls.csr"
openssl x509 -req -in "$files/tls.csr" -CA "$files/ca.crt" -CAkey "$files/ca.key" -set_serial 1 -sha256 -days 365 \
  -extfile "$files/config" -extensions member -out "$files/tls.crt"

kubectl "$@" -n "$namespace" create secret generic mongo-auth --from-literal=username=admin \
  --from-file="$files/keyfile" --from-file="$files/password"
kubectl "$@" -n "$namespace" create secret generic mongo-tls \
  --from-file="$files/ca.crt" --from-file="$files/tls.crt" --from-file="$files/tls.key"
