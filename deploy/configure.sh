#!/bin/sh
# Usage: configure.sh FILE
# Prints a set-up's file with one server's addresses and paths in place of the samples.
# A variable that is not set leaves its lines as they are. secure.sh then adds the passwords.
#
#   HOLDFAST_ADDRESS  The address to listen on and to connect from
#   HOLDFAST_PORT     The port to listen on
#   HOLDFAST_PRIMARY  "HOST PORT" or HOST:PORT of the first primary. Every other node becomes its replica.
#   HOLDFAST_MODULE   The path of libholdfast.so, if it is not the one that was installed with this script
#   HOLDFAST_DIR      The directory for the server's data
set -eu

quoted() { printf '"%s"' "$(printf %s "$1" | sed 's/["\\]/\\&/g')"; }

# On one line, with single spaces.
tidied() { printf %s "$1" | tr -s '[:space:]' ' ' | sed 's/^ //; s/ $//'; }

# Usage: put VALUE LINE
put() { if [ "$1" ]; then line=$2; fi; }

: "${HOLDFAST_MODULE=}" "${HOLDFAST_DIR=}"
HOLDFAST_ADDRESS=$(tidied "${HOLDFAST_ADDRESS-}")
HOLDFAST_PORT=$(tidied "${HOLDFAST_PORT-}")
HOLDFAST_PRIMARY=$(tidied "${HOLDFAST_PRIMARY-}" | sed 's/^\([^: ]*\):\([0-9]*\)$/\1 \2/; s/^[^ ][^ ]*$/& 6379/')

script=$(readlink -f "$0")
installed=${script%/share/holdfast/deploy/*}/lib/holdfast/libholdfast.so
if [ -z "$HOLDFAST_MODULE" ] && [ -f "$installed" ]; then HOLDFAST_MODULE=$installed; fi

address='' port=''

while IFS= read -r line || [ "$line" ]; do
    case $line in
    'bind '* | 'bind-source-addr '*) put "$HOLDFAST_ADDRESS" "${line%% *} $HOLDFAST_ADDRESS" ;;
    'port '*) put "$HOLDFAST_PORT" "port $HOLDFAST_PORT" ;;
    '# replicaof '*) [ "$HOLDFAST_PRIMARY" = "$address $port" ] || put "$HOLDFAST_PRIMARY" "replicaof $HOLDFAST_PRIMARY" ;;
    'sentinel monitor '*) put "$HOLDFAST_PRIMARY" "${line% * * *} $HOLDFAST_PRIMARY ${line##* }" ;;
    'loadmodule '*libholdfast*) put "$HOLDFAST_MODULE" "loadmodule $(quoted "$HOLDFAST_MODULE")" ;;
    'dir '*) put "$HOLDFAST_DIR" "dir $(quoted "$HOLDFAST_DIR")" ;;
    esac
    case $line in
    'bind '*) address=${line#* } ;;
    'port '*) port=${line#* } ;;
    esac
    printf '%s\n' "$line"
done <"${1:?name a file, such as sentinel/redis.conf}"
