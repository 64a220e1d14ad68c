#!/bin/sh
# Runs a command in a network of its own, with a private /etc/hosts. Tests can then give each pod a network, and drop its packets.
set -eu
# Nothing can be downloaded from in there.
tsx "$(dirname "$0")/install.ts"
PRIVATE_NETWORK=true exec "$(dirname "$0")/private-hosts.sh" unshare --net sh -c 'ip link set lo up && exec "$@"' - "$@"
