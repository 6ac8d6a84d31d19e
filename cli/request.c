#include "request.h"

#include <ctype.h>
#include <stdlib.h>
#include <unistd.h>

#include "parse/columns.h"
#include "parse/file.h"
#include "parse/number.h"
#include "parse/query.h"
#include "parse/table_id.h"
#include "print/progress.h"

pennon_catalog *open_catalog(const arguments *given) {
    const char *spec = given->values[OPTION_CATALOG];
    const option_list *more = &given->catalog_options;
    if (!spec && more->count) wrong_call("--catalog-option needs --catalog");
    if (!spec) return NULL;
    char kind[16];
    size_t size = strcspn(spec, ":");
    if (!spec[size] || size >= sizeof kind || strncmp(spec + size, "://", 3) == 0)
        wrong_call("--catalog takes dir:PATH, rest:URL or polaris:URL");
    memcpy(kind, spec, size);
    kind[size] = '\0';
    pennon_option *options = allocate(more->count + 1, sizeof *options);
    for (size_t i = 0; i < more->count; i++) options[i] = more->items[i];
    options[more->count] =
        (pennon_option){strcmp(kind, "dir") == 0 ? "root" : "uri", spec + size + 1};

    pennon_error error;
    pennon_catalog *catalog;
    pennon_status status = pennon_catalog_open(kind, options, more->count + 1, &catalog, &error);
    free(options);
    require(status, &error);
    return catalog;
}

pennon_dataset *open_table(const arguments *given, const struct ArrowSchema *declared) {
    allow_one_of(given, OPTION_VERSION, OPTION_AS_OF);
    const char *as_of = given->values[OPTION_AS_OF];
    const char *version = given->values[OPTION_VERSION];
    if (version && isalpha((unsigned char)version[0]))
        wrong_call("--version takes a whole number, not '%s'; --tag takes a name, and without "
                   "either the latest version is read",
                   version);
    pennon_open_options options = PENNON_OPEN_OPTIONS_INIT;
    options.version = number_option(given, OPTION_VERSION, 1);
    options.tag = given->values[OPTION_TAG];
    options.branch = given->values[OPTION_BRANCH];
    pennon_error error;
    if (as_of && pennon_parse_time(as_of, &options.as_of_ns, &error) != PENNON_OK)
        wrong_call("--as-of: %s", error.message);
    options.has_as_of = as_of != NULL;
    options.schema = declared;
    options.storage_options = given->storage_options.items;
    options.storage_option_count = given->storage_options.count;
    options.catalog = open_catalog(given);
    name_list id = parse_table_id(options.catalog ? given->operand : NULL);
    options.table_id = (const char *const *)id.names;
    options.table_id_count = id.count;

    pennon_dataset *table;
    const char *uri = options.catalog ? NULL : given->operand;
    require(pennon_dataset_open(uri, &options, &table, &error), &error);
    name_list_release(&id);
    pennon_catalog_close(options.catalog);
    return table;
}

pennon_dataset_info describe_table(const pennon_dataset *table) {
    pennon_dataset_info info = PENNON_DATASET_INFO_INIT;
    pennon_dataset_describe(table, &info);
    return info;
}

struct ArrowSchema table_schema(const pennon_dataset *table) {
    pennon_error error;
    struct ArrowSchema schema;
    require(pennon_dataset_schema(table, &schema, &error), &error);
    return schema;
}

struct ArrowSchema read_schema_file(const char *path) {
    text json = read_text_file(path);
    pennon_error error;
    struct ArrowSchema schema;
    pennon_status status = pennon_schema_from_json(text_string(&json), json.size, &schema, &error);
    if (status == PENNON_INVALID_ARGUMENT)
        wrong_call("%s: %s; 'pennon schema TABLE --format json' prints a schema file",
                   file_label(path), error.message);
    require(status, &error);
    text_release(&json);
    return schema;
}

/* What the three kinds of request share. */
typedef struct request {
    const arguments *given;
    pennon_dataset *table;
    name_list columns;
    const char **values; /* with --compute, one for each column */
    uint64_t batch_size, blobs;
} request;

#define SHARED_FIELDS(type, r)                                                                 \
    {                                                                                          \
        .struct_size = sizeof(type), .batch_size = (r)->batch_size,                            \
        .columns = (const char *const *)(r)->columns.names, .column_count = (r)->columns.count \
    }

static pennon_plan *plan_scan(const request *r) {
    pennon_scan_options options = SHARED_FIELDS(pennon_scan_options, r);
    options.values = r->values;
    options.blobs = r->blobs;
    /* No column is read for a count. */
    if (!(r->given->command->groups & GROUP_SHAPE)) options.columns = (const char *const[]){NULL};
    options.filter = r->given->values[OPTION_FILTER];
    options.no_index = r->given->values[OPTION_NO_INDEX] != NULL;
    options.offset = number_option(r->given, OPTION_OFFSET, 0);
    options.limit = number_option(r->given, OPTION_LIMIT, 0);
    options.has_limit = r->given->values[OPTION_LIMIT] != NULL;
    options.order_by = &r->given->values[OPTION_ORDER_BY];
    options.order_by_count = r->given->values[OPTION_ORDER_BY] != NULL;

    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_scan(r->table, &options, &plan, &error), &error);
    return plan;
}

static pennon_plan *plan_aggregate(const request *r) {
    const char *const *values = r->given->values;
    pennon_aggregate_options options = PENNON_AGGREGATE_OPTIONS_INIT;
    name_list list = parse_values(values[OPTION_VALUES]);
    options.values = (const char *const *)list.names;
    options.value_count = list.count;
    options.filter = values[OPTION_FILTER];
    options.no_index = values[OPTION_NO_INDEX] != NULL;

    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_aggregate(r->table, &options, &plan, &error), &error);
    name_list_release(&list);
    return plan;
}

static pennon_plan *plan_take(const request *r) {
    pennon_take_options options = SHARED_FIELDS(pennon_take_options, r);
    options.values = r->values;
    options.blobs = r->blobs;
    options.by_row_id = r->given->values[OPTION_ROW_IDS] != NULL;
    option_id id = options.by_row_id ? OPTION_ROW_IDS : OPTION_ROWS;
    uint64_t *rows = parse_rows(r->given->values[id], all_options[id].name, &options.row_count);
    options.rows = rows;

    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_take(r->table, &options, &plan, &error), &error);
    free(rows);
    return plan;
}

/* 0 unless the column is a list of fixed size. */
static size_t vector_length(const pennon_dataset *table, const char *name) {
    struct ArrowSchema field;
    if (!name || pennon_dataset_field(table, name, &field, NULL) != PENNON_OK) return 0;
    bool is_fixed =
        span_starts_with(span_of(field.format), "+w:") && field.children[0]->n_children == 0;
    size_t length = is_fixed ? strtoul(field.format + 3, NULL, 10) : 0;
    field.release(&field);
    return length;
}

static query read_query(const request *r) {
    const char *typed = r->given->values[OPTION_QUERY], *path = r->given->values[OPTION_QUERY_FILE];
    if (!typed && !path) return (query){0};
    if (typed && typed[strspn(typed, "0123456789+-.,eE")] && access(typed, F_OK) == 0)
        wrong_call("--query takes the numbers themselves; use --query-file %s", typed);
    size_t length = vector_length(r->table, r->given->values[OPTION_COLUMN]);
    return typed ? parse_query(span_of(typed), "--query", length) : read_query_file(path, length);
}

static uint64_t read_distance(const arguments *given, option_id id, double *out) {
    const char *typed = given->values[id];
    if (!typed) return 0;
    char *end;
    *out = strtod(typed, &end);
    if (end == typed || *end)
        wrong_call("%s takes a number, such as 0.25, not '%s'", all_options[id].name, typed);
    return 1;
}

/* Takes `vectors`. */
static pennon_plan *plan_for_vectors(const request *r, pennon_nearest_options options,
                                     query vectors) {
    options.query = vectors.values;
    options.dimension = vectors.dimension;
    options.query_count = vectors.count;

    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_nearest(r->table, &options, &plan, &error), &error);
    free(vectors.values);
    return plan;
}

static pennon_plan *plan_nearest(const request *r) {
    const char *const *values = r->given->values;
    pennon_nearest_options options = SHARED_FIELDS(pennon_nearest_options, r);
    options.vector_column = values[OPTION_COLUMN];
    options.like_row = number_option(r->given, OPTION_LIKE_ROW, 0);
    options.has_like_row = values[OPTION_LIKE_ROW] != NULL;
    options.k = number_option(r->given, OPTION_K, 1);
    const option_id offset = values[OPTION_OFFSET] ? OPTION_OFFSET : OPTION_NEAREST_OFFSET;
    options.offset = number_option(r->given, offset, 0);
    options.has_offset = values[offset] != NULL;
    options.full_text_query = values[OPTION_TEXT];
    options.text_column = values[OPTION_NEAREST_TEXT_COLUMN];
    options.metric = values[OPTION_METRIC];
    options.prefilter = values[OPTION_PREFILTER];
    options.postfilter = values[OPTION_POSTFILTER];
    options.has_min_distance = read_distance(r->given, OPTION_MIN_DISTANCE, &options.min_distance);
    options.has_max_distance = read_distance(r->given, OPTION_MAX_DISTANCE, &options.max_distance);
    options.exact = values[OPTION_EXACT] != NULL;
    options.nprobes = number_option(r->given, OPTION_NPROBES, 1);
    options.refine_factor = number_option(r->given, OPTION_REFINE_FACTOR, 1);
    options.ef = number_option(r->given, OPTION_EF, 1);
    options.no_rescore = values[OPTION_NO_RESCORE] != NULL;
    return plan_for_vectors(r, options, read_query(r));
}

static pennon_plan *plan_hybrid(const request *r, const pennon_search_options *words) {
    const char *const *values = r->given->values;
    pennon_nearest_options options = SHARED_FIELDS(pennon_nearest_options, r);
    options.full_text_query = words->full_text_query;
    options.text_query_json = words->text_query_json;
    options.text_column = words->text_column;
    options.k = words->k;
    options.offset = words->offset;
    options.has_offset = values[OPTION_SEARCH_OFFSET] != NULL;
    options.prefilter = words->prefilter;
    options.postfilter = words->postfilter;
    options.vector_column = values[OPTION_VECTOR_COLUMN];
    const size_t length = vector_length(r->table, options.vector_column);
    return plan_for_vectors(r, options,
                            parse_query(span_of(values[OPTION_SEARCH_QUERY]), "--query", length));
}

static pennon_plan *plan_search(const request *r) {
    const char *const *values = r->given->values;
    pennon_search_options options = SHARED_FIELDS(pennon_search_options, r);
    *(values[OPTION_STRUCTURED] ? &options.text_query_json : &options.full_text_query) =
        r->given->name;
    options.text_column = values[OPTION_SEARCH_COLUMN];
    options.k = number_option(r->given, OPTION_SEARCH_K, 1);
    options.offset = number_option(r->given, OPTION_SEARCH_OFFSET, 0);
    options.prefilter = values[OPTION_SEARCH_PREFILTER];
    options.postfilter = values[OPTION_SEARCH_POSTFILTER];
    if (values[OPTION_SEARCH_QUERY]) return plan_hybrid(r, &options);
    if (values[OPTION_VECTOR_COLUMN]) wrong_call("--vector-column needs --query");

    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_search(r->table, &options, &plan, &error), &error);
    return plan;
}

/* `pennon plan --text WORDS` without a vector, which has the options of `nearest`. */
static pennon_plan *plan_words(const request *r) {
    const char *const *values = r->given->values;
    for (option_id id = 0; id < OPTION_COUNT; id++) {
        const bool applies = id == OPTION_TEXT || id == OPTION_NEAREST_TEXT_COLUMN ||
                             id == OPTION_K || id == OPTION_PREFILTER || id == OPTION_POSTFILTER;
        if (values[id] && all_options[id].group == GROUP_NEAREST && !applies)
            wrong_call("%s is for a search by vector, and needs --query", all_options[id].name);
    }
    pennon_search_options options = SHARED_FIELDS(pennon_search_options, r);
    options.full_text_query = values[OPTION_TEXT];
    options.text_column = values[OPTION_NEAREST_TEXT_COLUMN];
    options.k = number_option(r->given, OPTION_K, 1);
    options.offset = number_option(r->given, OPTION_OFFSET, 0);
    options.prefilter = values[OPTION_PREFILTER];
    options.postfilter = values[OPTION_POSTFILTER];

    pennon_error error;
    pennon_plan *plan;
    require(pennon_plan_search(r->table, &options, &plan, &error), &error);
    return plan;
}

static const struct request_kind {
    const char *name;
    group_set groups;
    pennon_plan *(*plan)(const request *r);
} kinds[] = {{"scan", GROUP_FILTER | GROUP_WINDOW, plan_scan},
             {"take", GROUP_TAKE, plan_take},
             {"text search", GROUP_SEARCH, plan_search},
             {"search", GROUP_NEAREST, plan_nearest}};

/* The first option given from `groups`, but for `shared`; or NULL. */
static const char *given_from(const arguments *given, group_set groups, option_id shared) {
    for (option_id id = 0; id < OPTION_COUNT; id++)
        if (given->values[id] && all_options[id].group & groups && id != shared)
            return all_options[id].name;
    return NULL;
}

/* It shares its filter with a scan, and nothing else with any kind. */
static const struct request_kind *choose_aggregate(const arguments *given) {
    static const struct request_kind aggregate = {"aggregate", GROUP_AGGREGATE, plan_aggregate};
    need_one_of(given, OPTION_VALUES, OPTION_VALUES);
    group_set others = GROUP_SHAPE | GROUP_VALUES;
    for (size_t i = 0; i < COUNT(kinds); i++) others |= kinds[i].groups & ~GROUP_FILTER;
    const char *stray = given_from(given, others, OPTION_COUNT);
    if (stray) wrong_call("--values plans an aggregate, which takes no %s", stray);
    return &aggregate;
}

static const struct request_kind *choose_kind(const arguments *given) {
    if (given->values[OPTION_VALUES] || strcmp(given->command->name, "aggregate") == 0)
        return choose_aggregate(given);
    const struct request_kind *kind = kinds;
    while (!(kind->groups & given->command->groups)) kind++;
    for (const struct request_kind *other = kind + 1; other < kinds + COUNT(kinds); other++) {
        const option_id shared = other->groups == GROUP_TAKE ? OPTION_COUNT : OPTION_OFFSET;
        const char *ours = given_from(given, kind->groups, shared);
        const char *theirs = given_from(given, other->groups, shared);
        if (ours && theirs)
            wrong_call("%s plans a %s but %s a %s; see 'pennon plan --help'", ours, kind->name,
                       theirs, other->name);
        if (theirs) kind = other;
    }
    if (kind->groups == GROUP_TAKE) need_one_of(given, OPTION_ROWS, OPTION_ROW_IDS);
    static const struct request_kind words = {"text search", GROUP_NEAREST, plan_words};
    const char *const *values = given->values;
    if (given->command->groups & GROUP_PLAN && values[OPTION_TEXT] && !values[OPTION_QUERY] &&
        !values[OPTION_QUERY_FILE] && !values[OPTION_LIKE_ROW])
        return &words;
    if (kind->groups == GROUP_NEAREST) need_one_of(given, OPTION_QUERY, OPTION_LIKE_ROW);
    return kind;
}

static pennon_blobs read_blob_form(const arguments *given) {
    const char *form = given->values[OPTION_BLOBS];
    if (!form || strcmp(form, "descriptions") == 0) return PENNON_BLOBS_DESCRIPTIONS;
    if (strcmp(form, "bytes") != 0)
        wrong_call("--blobs takes descriptions or bytes, not '%s'", form);
    return PENNON_BLOBS_BYTES;
}

/* Computed columns follow the others, which are all of the table's unless they are listed. */
static void read_columns(request *r) {
    const char *listed = r->given->values[OPTION_COLUMNS];
    const option_list *computed = &r->given->computed;
    if (!listed && computed->count == 0) return;
    struct ArrowSchema schema = table_schema(r->table);
    r->columns = parse_columns(listed ? listed : "*", &schema);
    schema.release(&schema);
    if (computed->count)
        r->values = allocate(r->columns.count + computed->count, sizeof *r->values);
    for (size_t i = 0; i < computed->count; i++) {
        r->values[r->columns.count] = computed->items[i].value;
        name_list_add(&r->columns, computed->items[i].key);
    }
}

pennon_plan *plan_request(const arguments *given) {
    const struct request_kind *kind = choose_kind(given);
    request r = {.given = given, .batch_size = number_option(given, OPTION_BATCH_SIZE, 1)};
    r.blobs = read_blob_form(given);
    if (given_from(given, GROUP_VALUES, OPTION_COUNT) && kind->plan != plan_scan &&
        kind->plan != plan_take)
        wrong_call("%s applies only to a scan or a take",
                   given_from(given, GROUP_VALUES, OPTION_COUNT));
    if (given->values[OPTION_SCHEMA]) {
        struct ArrowSchema declared = read_schema_file(given->values[OPTION_SCHEMA]);
        r.table = open_table(given, &declared);
        declared.release(&declared);
    } else {
        r.table = open_table(given, NULL);
    }
    read_columns(&r);
    pennon_plan *plan = kind->plan(&r);
    free(r.values);
    name_list_release(&r.columns);
    pennon_dataset_close(r.table);
    return plan;
}

static int show_progress(void *user, const pennon_counters *counters) {
    (void)user;
    progress_update(counters);
    return 0;
}

pennon_execute_options prepare_work(const arguments *given) {
    pennon_error error;
    pennon_context_options context = PENNON_CONTEXT_OPTIONS_INIT;
    context.threads = number_option(given, OPTION_THREADS, 1);
    context.disk_cache = given->values[OPTION_DISK_CACHE];
    const char *size = given->values[OPTION_DISK_CACHE_SIZE];
    context.disk_cache_bytes = size ? parse_byte_size(size, "--disk-cache-size") : 0;
    if (context.threads || context.disk_cache || size)
        require(pennon_configure(&context, &error), &error);
    if (!given->values[OPTION_NO_PROGRESS]) progress_start();
    pennon_execute_options options = PENNON_EXECUTE_OPTIONS_INIT;
    options.poll = show_progress;
    return options;
}
