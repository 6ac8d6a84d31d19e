#!/bin/sh
# A pinned, filtered scan and a nearest search on the example table.
# Usage: examples/demo.sh [PATH_OF_PENNON]
set -eu

program=${1:-pennon}
table=$(dirname "$0")/items.lance

# Prints the call, then runs it. The rows come as a table even when they go to a log.
show() {
    printf '\n$ pennon'
    for word; do
        case $word in
        *' '*) printf ' "%s"' "$word" ;;
        *) printf ' %s' "$word" ;;
        esac
    done
    printf '\n'
    "$program" "$@" --format table
}

show scan "$table" --tag candidate --columns id,title --filter "category = 'docs'" --limit 10
show nearest "$table" --column embedding --like-row 7 -k 10 --metric cosine \
    --prefilter "category = 'docs'"
