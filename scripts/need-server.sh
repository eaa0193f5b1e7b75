#!/usr/bin/env bash
# Makes sure of redis-cli, and of a server that can load the module.
source "$(dirname "$0")/lib/common.sh"

server=${HOLDFAST_SERVER:-redis-server}
if [[ $server == redis-server ]]; then
    "$scripts/need-command.sh" redis-server redis-server
fi
have "$server" || die "HOLDFAST_SERVER is not a program: $server"
"$scripts/need-command.sh" redis-cli redis-tools

version=$(version_of "$server")
[[ $version ]] || die "HOLDFAST_SERVER is not a Redis or Valkey server: $server"
if ((${version%%.*} < 7)) || [[ $version == 7.0.[0-4] ]]; then
    say "Holdfast needs Redis 7.0.5 or later, or Valkey, and $server is $version. For a newer one:"
    die "  export HOLDFAST_SERVER=\$(scripts/server-path.sh redis-8.8)"
fi
