#!/bin/sh
# A pinned, filtered scan and a nearest search on the example table, and a new table made of
# some of its rows.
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

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
copy=$folder/docs.lance
printf '\n$ pennon scan %s --filter "%s" --format arrow | pennon write %s --from -\n' \
    "$table" "category = 'docs'" "$copy"
"$program" scan "$table" --filter "category = 'docs'" --format arrow | "$program" write "$copy" --from -
show versions "$copy"
show verify "$copy"
