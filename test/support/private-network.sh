#!/bin/sh
# Runs a command in a private network namespace, with a private /etc/hosts, so that tests can give each pod a network and drop packets.
set -eu
# Install the servers first, because nothing can be downloaded from inside the private network.
tsx "$(dirname "$0")/install.ts"
PRIVATE_NETWORK=true exec "$(dirname "$0")/private-hosts.sh" unshare --net sh -c 'ip link set lo up && exec "$@"' - "$@"
