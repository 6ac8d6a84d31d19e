/* Every option of the command. Parsing, help and suggestions all work from this one list. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include "text.h"

/* An option belongs to one group, and a command takes whole groups. */
typedef uint64_t group_set;
#define GROUP_SHAPE ((group_set)1 << 0)
#define GROUP_FILTER ((group_set)1 << 1)
#define GROUP_WINDOW ((group_set)1 << 2)
#define GROUP_TAKE ((group_set)1 << 3)
#define GROUP_NEAREST ((group_set)1 << 4)
#define GROUP_SEARCH ((group_set)1 << 5)
#define GROUP_PLAN ((group_set)1 << 6)
#define GROUP_RUN ((group_set)1 << 7)
#define GROUP_SCHEMA ((group_set)1 << 8)
#define GROUP_PIN ((group_set)1 << 9)
#define GROUP_BRANCH ((group_set)1 << 10)
#define GROUP_STORAGE ((group_set)1 << 11)
#define GROUP_FORMAT ((group_set)1 << 12)
#define GROUP_CSV ((group_set)1 << 13)
#define GROUP_EXPLAIN ((group_set)1 << 14)
#define GROUP_STATS ((group_set)1 << 15)
#define GROUP_WORK ((group_set)1 << 16)
#define GROUP_CATALOG ((group_set)1 << 17)
#define GROUP_OUTPUTS ((group_set)1 << 18) /* also any number of files after the operand */
#define GROUP_CACHE ((group_set)1 << 19)
#define GROUP_WRITE ((group_set)1 << 20)
#define GROUP_AGGREGATE ((group_set)1 << 21)
#define GROUP_CHANGE ((group_set)1 << 22)
#define GROUP_UPDATE ((group_set)1 << 23)
#define GROUP_COMMIT ((group_set)1 << 24)
#define GROUP_UPSERT ((group_set)1 << 25)
#define GROUP_NEW_COLUMNS ((group_set)1 << 26)
#define GROUP_RENAME ((group_set)1 << 27)
#define GROUP_NEW_TAG ((group_set)1 << 28)
#define GROUP_INDEX ((group_set)1 << 29)
#define GROUP_VALUES ((group_set)1 << 30)
#define GROUP_FILE ((group_set)1 << 31)
#define GROUP_COMPACT ((group_set)1 << 32)
#define GROUP_CLEANUP ((group_set)1 << 33)
#define GROUP_NAME ((group_set)1 << 34) /* no option, but a NAME after the operand */

/* In the order of the help: the id, the group, the name, the value (NULL for a switch), what other
 * tools call it, and the help. Options of two groups may have one name. */
// clang-format off
#define EACH_OPTION(X) \
    X(FILTER, FILTER, "--filter", "SQL", "where", "Only the rows for which SQL is true, such as \"price > 5\"") \
    X(NO_INDEX, FILTER, "--no-index", NULL, "use-index", "Test every row, using no scalar index") \
    X(VALUES, AGGREGATE, "--values", "A,B", "aggregates select", "Any of count(*), count(x), min(x) and max(x)") \
    X(ORDER_BY, WINDOW, "--order-by", "ORDER", "sort sort-by order", "Sort the rows, as in \"price desc nulls first, id\"") \
    X(LIMIT, WINDOW, "--limit", "N", "n head top", "At most N rows") \
    X(OFFSET, WINDOW, "--offset", "N", "skip", "Skip the first N rows that pass the filter") \
    X(ROWS, TAKE, "--rows", "LIST", "indices positions", "Positions from 0, such as 3,1,4; - reads standard input") \
    X(ROW_IDS, TAKE, "--row-ids", "LIST", "ids", "The same with values of _rowid") \
    X(COLUMN, NEAREST, "--column", "NAME", "vector-column", "The vector column to search (default: the only one)") \
    X(QUERY, NEAREST, "--query", "VECTOR", "q vector", "Numbers such as 0.5,-1,2; or [[..],[..]] for several") \
    X(QUERY_FILE, NEAREST, "--query-file", "FILE", "", "The same from a text or .npy file; - is standard input") \
    X(LIKE_ROW, NEAREST, "--like-row", "N", "", "Use the vector of the row at position N as the query") \
    X(K, NEAREST, "-k", "N", "limit top top-k n", "How many neighbours (default 10)") \
    X(NEAREST_OFFSET, NEAREST, "--offset", "N", "skip", "Skip the N nearest rows") \
    X(TEXT, NEAREST, "--text", "WORDS", "full-text-query hybrid", "Also search for these words, and fuse the two rankings") \
    X(NEAREST_TEXT_COLUMN, NEAREST, "--text-column", "NAME", "", "Where to search for them (default: the indexed columns)") \
    X(METRIC, NEAREST, "--metric", "M", "distance", "l2, cosine, dot or hamming (default: the index's, or l2)") \
    X(PREFILTER, NEAREST, "--prefilter", "SQL", "filter where", "Search only the rows for which SQL is true") \
    X(POSTFILTER, NEAREST, "--postfilter", "SQL", "filter where", "Keep only those of the k results for which SQL is true") \
    X(MIN_DISTANCE, NEAREST, "--min-distance", "D", "distance-range", "Only rows at distance D or more") \
    X(MAX_DISTANCE, NEAREST, "--max-distance", "D", "radius distance-range", "Only rows at a distance below D") \
    X(EXACT, NEAREST, "--exact", NULL, "no-index", "Compare with every row, using no index") \
    X(NPROBES, NEAREST, "--nprobes", "N", "probes", "Search N partitions of the index (default: as needed)") \
    X(REFINE_FACTOR, NEAREST, "--refine-factor", "N", "refine", "Rescore k times N candidates (default: as needed)") \
    X(EF, NEAREST, "--ef", "N", "ef-search", "Keep N candidates in view in an HNSW graph") \
    X(NO_RESCORE, NEAREST, "--no-rescore", NULL, "", "Return the index's estimates as the distances") \
    X(SEARCH_COLUMN, SEARCH, "--column", "NAME", "text-column in", "The column to search (default: those with an index)") \
    X(SEARCH_K, SEARCH, "-k", "N", "limit top top-k n", "How many rows (default 10)") \
    X(SEARCH_OFFSET, SEARCH, "--offset", "N", "skip", "Skip the best N rows") \
    X(SEARCH_PREFILTER, SEARCH, "--prefilter", "SQL", "filter where", "Search only the rows for which SQL is true") \
    X(SEARCH_POSTFILTER, SEARCH, "--postfilter", "SQL", "filter where", "Keep only those of the k results for which SQL is true") \
    X(SEARCH_QUERY, SEARCH, "--query", "VECTOR", "vector hybrid", "Also search for this vector, and fuse the two rankings") \
    X(VECTOR_COLUMN, SEARCH, "--vector-column", "NAME", "", "Where to search for it (default: the only vector column)") \
    X(STRUCTURED, SEARCH, "--structured", NULL, "fuzzy fuzziness slop operator", "WORDS is a query in JSON, such as a fuzzy match") \
    X(COLUMNS, SHAPE, "--columns", "A,B", "c cols select fields", "Columns, fields (a.b), _rowid, or * for all") \
    X(COMPUTE, VALUES, "--compute", "NAME=SQL", "expr with-column", "One more column, such as \"total = price * 2\"; may be repeated") \
    X(BLOBS, VALUES, "--blobs", "FORM", "blob-handling", "descriptions (the default), or bytes for the blobs themselves") \
    X(BATCH_SIZE, SHAPE, "--batch-size", "N", "", "At most N rows in an Arrow batch") \
    X(SCHEMA, SCHEMA, "--schema", "FILE", "", "The schema that the table must meet, as JSON") \
    X(SPLITS, PLAN, "--splits", "N", "partitions", "Make about N splits") \
    X(SPLIT_SIZE, PLAN, "--split-size", "SIZE", "split-bytes", "Make splits that read about SIZE each, such as 64MiB") \
    X(WHOLE_FRAGMENTS, PLAN, "--whole-fragments", NULL, "", "Cut no fragment") \
    X(INCLUDE_SECRETS, PLAN, "--include-secrets", NULL, "secrets", "Keep storage options that may be secret in the plan") \
    X(SPLIT, RUN, "--split", "I", "", "Run only split I, from 0, without the plan's final step") \
    X(IN_ORDER, OUTPUTS, "--in-order", NULL, "ordered", "The files are those of splits 0, 1, 2..., if they do not say") \
    X(FROM, WRITE, "--from", "FILE", "input i data", "An Arrow IPC stream or file; - is standard input") \
    X(MODE, WRITE, "--mode", "M", "append overwrite create force", "create (the default), append or overwrite") \
    X(VERSION_TAG, WRITE, "--tag", "NAME", "t", "Give the new version this tag") \
    X(TABLE_SCHEMA, WRITE, "--schema", "FILE", "", "The table's schema, as JSON (default: the data's)") \
    X(COMPRESSION, WRITE, "--compression", "C", "compress codec", "fast (the default) or small") \
    X(STABLE_ROW_IDS, WRITE, "--stable-row-ids", NULL, "enable-stable-row-ids", "In a new table, a row keeps its _rowid for good") \
    X(FILE_FORMAT, WRITE, "--file-format", "V", "data-storage-version", "2.1 or 2.2 (default: the table's, or 2.2)") \
    X(MAX_ROWS_PER_FILE, WRITE, "--max-rows-per-file", "N", "", "Start a new file after N rows (default: 1048576)") \
    X(MAX_BYTES_PER_FILE, WRITE, "--max-bytes-per-file", "SIZE", "max-file-size", "Or after about SIZE (default: 16GiB)") \
    X(SET, UPDATE, "--set", "COLUMN=SQL", "value assign", "A new value, such as \"price = price * 2\"; may be repeated") \
    X(CHANGE_FILTER, CHANGE, "--filter", "SQL", "where", "Change the rows for which SQL is true") \
    X(CHANGE_TAG, COMMIT, "--tag", "NAME", "t", "Give the new version this tag") \
    X(REPLACE, NEW_TAG, "--replace", NULL, "force", "Move the tag if it exists") \
    X(UPSERT_FROM, UPSERT, "--from", "FILE", "input i data", "An Arrow IPC stream or file; - is standard input") \
    X(ON, UPSERT, "--on", "A,B", "key keys", "The columns by which rows match") \
    X(NO_UPDATE, UPSERT, "--no-update", NULL, "", "Leave the rows that match as they are") \
    X(UPDATE_IF, UPSERT, "--update-if", "SQL", "", "Or update only some, as in \"source.price > target.price\"") \
    X(NO_INSERT, UPSERT, "--no-insert", NULL, "", "Leave out the data's rows that match none") \
    X(DELETE_MISSING, UPSERT, "--delete-missing", "SQL", "", "Delete the table's rows that match none, if SQL is true") \
    X(COLUMN_SCHEMA, NEW_COLUMNS, "--schema", "FILE", "type", "The new columns, as JSON; without --set they are null") \
    X(COLUMN_REPLACE, NEW_COLUMNS, "--replace", NULL, "force", "Replace columns of those names") \
    X(TO, RENAME, "--to", "NAME", "name", "The new name") \
    X(INDEX_COLUMN, INDEX, "--column", "NAME", "on", "The column to index, or a nested field such as a.b") \
    X(INDEX_TYPE, INDEX, "--type", "TYPE", "index-type kind", "Lance's name for it, such as BTREE or IVF_PQ") \
    X(INDEX_NAME, INDEX, "--name", "NAME", "", "The index's name (default: the column's, with _idx)") \
    X(INDEX_REPLACE, INDEX, "--replace", NULL, "force", "Replace an index of that name") \
    X(INDEX_SETTING, INDEX, "--setting", "K=V", "param", "A setting of the type; may be repeated") \
    X(MAX_DELETED, COMPACT, "--max-deleted", "SHARE", "threshold", "Leave a large fragment with at most this share deleted (default: 0)") \
    X(COMPACT_COMPRESSION, COMPACT, "--compression", "C", "compress codec", "fast (the default) or small") \
    X(COMPACT_ROWS, COMPACT, "--max-rows-per-file", "N", "target-rows-per-fragment", "Merge fragments up to N rows (default: 1048576)") \
    X(COMPACT_BYTES, COMPACT, "--max-bytes-per-file", "SIZE", "max-file-size", "Or up to about SIZE (default: 16GiB)") \
    X(OLDER_THAN, CLEANUP, "--older-than", "AGE", "age retention keep", "Remove versions superseded that long ago, such as 12h (default: 14d)") \
    X(DRY_RUN, CLEANUP, "--dry-run", NULL, "n explain", "Only say what would be removed") \
    X(LIST, CLEANUP, "--list", NULL, "verbose files", "Print each file instead of the totals") \
    X(VERSION, PIN, "--version", "N", "v", "Use version N, not the latest") \
    X(TAG, PIN, "--tag", "NAME", "t", "Use the version that the tag names") \
    X(AS_OF, PIN, "--as-of", "TIME", "timestamp time at", "Use the latest version at TIME (2025-03-01T12:00Z)") \
    X(BRANCH, BRANCH, "--branch", "NAME", "b", "Use this branch, not main") \
    X(STORAGE_OPTION, STORAGE, "--storage-option", "K=V", "", "An option for the storage; may be repeated") \
    X(CATALOG, CATALOG, "--catalog", "SPEC", "", "Find tables by name in dir:PATH, rest:URL or polaris:URL") \
    X(CATALOG_OPTION, CATALOG, "--catalog-option", "K=V", "", "An option for the catalog; may be repeated") \
    X(FORMAT, FORMAT, "--format", "F", "f table csv json jsonl arrow", "How to print:") \
    X(OUTPUT, FILE, "-o", "FILE", "output out file", "Write to FILE, whole or not at all; its ending chooses the format") \
    X(RAW, CSV, "--raw", NULL, "", "In csv, leave text that looks like a formula as it is") \
    X(EXPLAIN, EXPLAIN, "--explain", NULL, "dry-run", "Describe the plan instead of printing the result") \
    X(STATS, STATS, "--stats", NULL, "analyze verbose", "Print bytes read, requests and rows decoded on stderr") \
    X(THREADS, WORK, "--threads", "N", "j jobs", "Work on N threads (default: one for each core)") \
    X(DISK_CACHE, CACHE, "--disk-cache", "DIR", "cache cache-dir", "Keep what is read from object stores in DIR, for later runs") \
    X(DISK_CACHE_SIZE, CACHE, "--disk-cache-size", "SIZE", "cache-size", "Keep at most SIZE there (default: 10GiB)") \
    X(NO_PROGRESS, WORK, "--no-progress", NULL, "quiet", "Show no progress bar")
// clang-format on

#define OPTION_ID(id, ...) OPTION_##id,
typedef enum option_id { EACH_OPTION(OPTION_ID) OPTION_COUNT } option_id;
#undef OPTION_ID

typedef struct option {
    group_set group;
    const char *name;
    const char *value;
    const char *synonyms; /* parted by spaces; suggested, never accepted */
    const char *help;
} option;

extern const option all_options[OPTION_COUNT];

#endif
