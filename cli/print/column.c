#include "print/column.h"

#include <stdlib.h>

#include "print/escape.h"

static int32_t take_int32(const char **at) {
    int32_t value;
    memcpy(&value, *at, sizeof value);
    *at += sizeof value;
    return value;
}

static span take_sized(const char **at) {
    size_t size = (size_t)take_int32(at);
    *at += size;
    return (span){*at - size, size};
}

metadata metadata_of(const struct ArrowSchema *schema) {
    metadata entry = {.next = schema->metadata};
    if (entry.next) entry.left = take_int32(&entry.next);
    return entry;
}

bool metadata_next(metadata *entry) {
    if (entry->left <= 0) return false;
    entry->left--;
    entry->key = take_sized(&entry->next);
    entry->value = take_sized(&entry->next);
    return true;
}

static bool is_extension(const struct ArrowSchema *schema, const char *name) {
    for (metadata entry = metadata_of(schema); metadata_next(&entry);)
        if (span_is(entry.key, "ARROW:extension:name")) return span_is(entry.value, name);
    return false;
}

/* How each format string of the C Data interface starts. */
static const struct layout {
    const char *format;
    column_kind kind;
    uint8_t width;
    uint8_t digits;
} layouts[] = {
    {"n", KIND_NULL, 0, 0},         {"b", KIND_BOOL, 0, 0},         {"c", KIND_SIGNED, 1, 0},
    {"s", KIND_SIGNED, 2, 0},       {"i", KIND_SIGNED, 4, 0},       {"l", KIND_SIGNED, 8, 0},
    {"C", KIND_UNSIGNED, 1, 0},     {"S", KIND_UNSIGNED, 2, 0},     {"I", KIND_UNSIGNED, 4, 0},
    {"L", KIND_UNSIGNED, 8, 0},     {"e", KIND_FLOAT, 2, 0},        {"f", KIND_FLOAT, 4, 0},
    {"g", KIND_FLOAT, 8, 0},        {"d:", KIND_DECIMAL, 16, 0},    {"tdD", KIND_DATE, 4, 0},
    {"tdm", KIND_DATE, 8, 3},       {"tts", KIND_TIME, 4, 0},       {"ttm", KIND_TIME, 4, 3},
    {"ttu", KIND_TIME, 8, 6},       {"ttn", KIND_TIME, 8, 9},       {"tss:", KIND_TIMESTAMP, 8, 0},
    {"tsm:", KIND_TIMESTAMP, 8, 3}, {"tsu:", KIND_TIMESTAMP, 8, 6}, {"tsn:", KIND_TIMESTAMP, 8, 9},
    {"tDs", KIND_DURATION, 8, 0},   {"tDm", KIND_DURATION, 8, 3},   {"tDu", KIND_DURATION, 8, 6},
    {"tDn", KIND_DURATION, 8, 9},   {"u", KIND_TEXT, 4, 0},         {"U", KIND_TEXT, 8, 0},
    {"z", KIND_BINARY, 4, 0},       {"Z", KIND_BINARY, 8, 0},       {"w:", KIND_FIXED_BINARY, 0, 0},
    {"+l", KIND_LIST, 4, 0},        {"+L", KIND_LIST, 8, 0},        {"+w:", KIND_FIXED_LIST, 0, 0},
    {"+m", KIND_TEXT_MAP, 4, 0},    {"+s", KIND_STRUCT, 0, 0},
};

static const struct layout *find_layout(const struct ArrowSchema *schema) {
    for (size_t i = 0; i < COUNT(layouts); i++)
        if (span_starts_with(span_of(schema->format), layouts[i].format)) return &layouts[i];
    fail(EXIT_UNSUPPORTED, "the Arrow type '%s' has no text form; use --format arrow",
         schema->format);
}

/* "+09:00" is an offset. There is no database of named zones, so their instants print in UTC. */
static time_zone read_zone(const char *name) {
    time_zone zone = {.is_set = name[0] != '\0'};
    if (!is_one_of(name[0], "+-") || strlen(name) != 6 || name[3] != ':') return zone;
    int minutes = (int)(labs(strtol(name + 1, NULL, 10)) * 60 + strtol(name + 4, NULL, 10));
    zone.offset_minutes = name[0] == '-' ? -minutes : minutes;
    return zone;
}

/* "precision,scale", then ",256" for the wide one. */
static void read_decimal(column *out, const char *parameters) {
    char *end;
    (void)strtol(parameters, &end, 10);
    out->digits = (int)strtol(end + 1, &end, 10);
    if (strcmp(end, ",256") == 0) out->width = 32;
}

static void read_parameters(column *out, const char *parameters) {
    switch (out->kind) {
    case KIND_FLOAT:
        out->format = out->width == 2 ? FLOAT16 : out->width == 4 ? FLOAT32 : FLOAT64;
        break;
    case KIND_DECIMAL: read_decimal(out, parameters); break;
    case KIND_TIMESTAMP: out->zone = read_zone(parameters); break;
    case KIND_FIXED_BINARY:
    case KIND_FIXED_LIST: out->width = strtoul(parameters, NULL, 10); break;
    default: break;
    }
}

static void describe_children(column *out, struct ArrowSchema *const *children, size_t count) {
    out->child_count = count;
    out->children = allocate(count, sizeof *out->children);
    for (size_t i = 0; i < count; i++) out->children[i] = column_describe(children[i]);
}

column column_describe(const struct ArrowSchema *schema) {
    const struct layout *layout = find_layout(schema);
    column out = {.name = schema->name ? schema->name : "",
                  .kind = layout->kind,
                  .width = layout->width,
                  .digits = layout->digits};
    put_json_string(&out.json_key, span_of(out.name));
    put_char(&out.json_key, ':');
    read_parameters(&out, schema->format + strlen(layout->format));

    if (schema->dictionary) {
        out.kind = KIND_DICTIONARY;
        describe_children(&out, &schema->dictionary, 1);
    } else {
        describe_children(&out, schema->children, (size_t)schema->n_children);
    }
    if (out.kind == KIND_TEXT_MAP && out.children->children->kind != KIND_TEXT)
        out.kind = KIND_LIST;
    if (out.kind == KIND_FIXED_BINARY && out.width == 2 && is_extension(schema, "lance.bfloat16")) {
        out.kind = KIND_FLOAT;
        out.format = BFLOAT16;
    }
    return out;
}

void column_release(column *described) {
    for (size_t i = 0; i < described->child_count; i++) column_release(&described->children[i]);
    free(described->children);
    text_release(&described->json_key);
}
