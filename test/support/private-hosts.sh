#!/bin/sh
# Runs a command with a private /etc/hosts, so that tests can give pods DNS names. Needs Linux user namespaces, not root.
set -eu
# Root needs no user namespace, and could not freeze a file system from inside a user namespace.
as_root=--map-root-user
if [ "$(id -u)" = 0 ] && unshare --mount true 2>/dev/null; then as_root=; fi
if ! unshare $as_root --mount true 2>/dev/null; then
  echo "This needs Linux with user namespaces. On Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0" >&2
  exit 1
fi
PRIVATE_HOSTS_FILE=$(mktemp)
export PRIVATE_HOSTS_FILE
trap 'rm -f "$PRIVATE_HOSTS_FILE"' EXIT
cat /etc/hosts >"$PRIVATE_HOSTS_FILE"
unshare $as_root --mount sh -c 'mount --bind "$PRIVATE_HOSTS_FILE" /etc/hosts && exec "$@"' - "$@"
