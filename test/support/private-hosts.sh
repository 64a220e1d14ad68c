#!/bin/sh
# Runs a command with a private /etc/hosts, so that tests can give pods DNS names. Needs Linux user namespaces, not root.
set -eu
if ! unshare --map-root-user --mount true 2>/dev/null; then
  echo "This needs Linux with user namespaces. On Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" >&2
  exit 1
fi
PRIVATE_HOSTS_FILE=$(mktemp)
export PRIVATE_HOSTS_FILE
trap 'rm -f "$PRIVATE_HOSTS_FILE"' EXIT
cat /etc/hosts >"$PRIVATE_HOSTS_FILE"
unshare --map-root-user --mount sh -c 'mount --bind "$PRIVATE_HOSTS_FILE" /etc/hosts && exec "$@"' - "$@"
