#include "storage/options.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define DIGITS "0123456789"

enum { NAME_SIZE = 64 };
#define LONGEST_DURATION_MS 1e12

static const char *const PREFIXES[PN_CLOUD_COUNT] = {
    [PN_WEB] = "",
    [PN_S3] = "aws_",
    [PN_GCS] = "google_ google_storage_",
    [PN_AZURE] = "azure_storage_ azure_",
};

/* Takes the next word from a list with spaces between them, which may be NULL. */
static bool next_word(const char **list, pn_bytes *word) {
    if (!*list) return false;
    *word = (pn_bytes){(const uint8_t *)*list, strcspn(*list, " ")};
    *list += word->size + ((*list)[word->size] == ' ');
    return word->size != 0;
}

static bool starts_with(const char *text, pn_bytes word) {
    return word.size == 0 || strncasecmp(text, (const char *)word.data, word.size) == 0;
}

/* From 1 on; 0 if it is not there. */
static unsigned position_among(pn_bytes text, const char *list) {
    unsigned position = 1;
    for (pn_bytes word; next_word(&list, &word); position++) {
        if (word.size == text.size && starts_with((const char *)text.data, word)) return position;
    }
    return 0;
}

bool pn_is_among(const char *text, const char *list) {
    return position_among(pn_bytes_of(text), list) != 0;
}

pn_bytes pn_option_scope(const char *key) {
    pn_bytes scope = {(const uint8_t *)key, 0};
    if (starts_with(key, pn_bytes_of("base_"))) {
        size_t digits = strspn(key + 5, DIGITS);
        if (digits && key[5 + digits] == '.' && (digits == 1 || key[5] != '0'))
            scope.size = 5 + digits + 1;
    } else if (starts_with(key, pn_bytes_of("bucket.")) && strchr(key + 7, '.')) {
        scope.size = (size_t)(strrchr(key, '.') + 1 - key);
    }
    return scope;
}

/* As in Lance, a name with its cloud's prefix wins over the bare one. 0 if it is not the option's.
 */
static unsigned rank_of(const pn_known_option *option, pn_cloud cloud, const char *name) {
    if (option->cloud != PN_WEB && option->cloud != cloud) return 0;
    if (option->setting == PN_SET_HEADER)
        return starts_with(name, pn_bytes_of(option->names)) && name[strlen(option->names)];
    const char *list = PREFIXES[cloud];
    for (pn_bytes prefix; next_word(&list, &prefix);) {
        if (!starts_with(name, prefix)) continue;
        unsigned position = position_among(pn_bytes_of(name + prefix.size), option->names);
        if (position) return 2 * position - 1;
    }
    return 2 * position_among(pn_bytes_of(name), option->names);
}

const pn_known_option *pn_option_find(pn_cloud cloud, const char *key, unsigned *rank) {
    const char *name = key + pn_option_scope(key).size;
    for (const pn_known_option *option = pn_known_options; option->names; option++) {
        unsigned found = rank_of(option, cloud, name);
        if (rank) *rank = found;
        if (found) return option;
    }
    return NULL;
}

pn_setting pn_option_setting(pn_cloud cloud, const char *key) {
    const pn_known_option *option = pn_option_find(cloud, key, NULL);
    return option ? option->setting : PN_SET_NOTHING;
}

pennon_status pn_options_copy(pn_arena *arena, pn_option_list given, pn_option_list *out,
                              pennon_error *error) {
    *out = (pn_option_list){0};
    if (given.count == 0) return PENNON_OK;
    if (!given.items) return pn_invalid(error, "the options are NULL, but their count is not 0");
    pennon_option *copies = PN_NEW(arena, pennon_option, given.count);
    if (!copies) return pn_out_of_memory(error);
    for (size_t i = 0; i < given.count; i++) {
        if (!given.items[i].key || !given.items[i].value)
            return pn_invalid(error, "option %zu lacks its key or its value", i);
        copies[i].key = pn_arena_strdup(arena, given.items[i].key);
        copies[i].value = pn_arena_strdup(arena, given.items[i].value);
        if (!copies[i].key || !copies[i].value) return pn_out_of_memory(error);
    }
    *out = (pn_option_list){copies, given.count};
    return PENNON_OK;
}

static const char *variable(pn_bytes prefix, pn_bytes word) {
    char name[NAME_SIZE] = "";
    assert(prefix.size + word.size < sizeof name);
    for (size_t i = 0; i < prefix.size + word.size; i++)
        name[i] = (char)toupper(i < prefix.size ? prefix.data[i] : word.data[i - prefix.size]);
    const char *value = getenv(name);
    return value && value[0] ? value : NULL;
}

const char *pn_option_from_environment(const pn_known_option *option, pn_cloud cloud) {
    if (option->traits & PN_GIVEN_ONLY) return NULL;
    const char *value = NULL, *names = option->names, *others = option->variables;
    for (pn_bytes name; !value && next_word(&names, &name);) {
        const char *list = PREFIXES[cloud];
        for (pn_bytes prefix; !value && next_word(&list, &prefix);) value = variable(prefix, name);
    }
    for (pn_bytes name; !value && next_word(&others, &name);) value = variable((pn_bytes){0}, name);
    return value;
}

static bool is_false(const char *text) { return pn_is_among(text, "false 0 no n off"); }

bool pn_value_is_flag(const char *text) {
    return is_false(text) || pn_is_among(text, "true 1 yes y on");
}

bool pn_value_is_true(const char *text) { return text[0] && !is_false(text); }

/* strtod() would look for the locale's decimal point. */
static double take_number(const char **text) {
    double number = 0, unit = 1;
    for (; isdigit((uint8_t) * *text); ++*text) number = 10 * number + (**text - '0');
    if (**text != '.') return number;
    while (isdigit((uint8_t) * ++*text)) number += (**text - '0') * (unit /= 10);
    return number;
}

/* 0 if there is none. */
static double take_unit_ms(const char **text) {
    static const struct {
        const char *names;
        double ms;
    } units[] = {{"ns nsec nanos", 1e-6},
                 {"us µs usec", 1e-3},
                 {"ms msec millis", 1},
                 {"s sec secs second seconds", 1e3},
                 {"m min mins minute minutes", 6e4},
                 {"h hr hrs hour hours", 36e5},
                 {"d day days", 864e5},
                 {"w wk wks week weeks", 6048e5}};
    *text += strspn(*text, " ");
    pn_bytes name = {(const uint8_t *)*text, strcspn(*text, " " DIGITS)};
    *text += name.size;
    *text += strspn(*text, " ");
    for (size_t i = 0; i < PN_COUNT(units); i++) {
        if (position_among(name, units[i].names)) return units[i].ms;
    }
    return 0;
}

/* Such as "30s", "1.5 s" or "1m 30s"; a bare number is of seconds. Negative if it is none. */
static double duration_ms(const char *text) {
    double total = 0;
    for (const char *at = text; *at;) {
        if (!isdigit((uint8_t)*at)) return -1;
        bool is_first = at == text;
        double number = take_number(&at), unit = is_first && !*at ? 1e3 : take_unit_ms(&at);
        if (unit == 0) return -1;
        total += number * unit;
    }
    return total <= LONGEST_DURATION_MS ? total : -1;
}

uint64_t pn_value_ms(const char *text) {
    double ms = duration_ms(text);
    return ms > 0 ? pn_max((uint64_t)(ms + 0.5), 1) : 0;
}

/* What the value should have been, or NULL. */
static const char *wanted_instead(const pn_known_option *option, const char *value) {
    if (pn_is_among(value, option->choices)) return NULL;
    switch (option->kind) {
    case PN_OPTION_FLAG: return pn_value_is_flag(value) ? NULL : "true or false";
    case PN_OPTION_NUMBER:
        return value[strspn(value, DIGITS)] || strlen(value) > 18 ? "a whole number" : NULL;
    case PN_OPTION_DURATION:
        return duration_ms(value) < 0 ? "a time such as 30s, 1.5s or 1m 30s" : NULL;
    case PN_OPTION_CHOICE: return option->choices;
    default: return NULL;
    }
}

pennon_status pn_option_check(const pn_known_option *option, const char *value,
                              pennon_error *error) {
    const char *wanted = value[0] ? wanted_instead(option, value) : NULL;
    if (!wanted) return PENNON_OK;
    return pn_invalid(error, "the storage option %.*s must be %s%s",
                      (int)strcspn(option->names, " "), option->names,
                      option->kind == PN_OPTION_CHOICE ? "one of: " : "", wanted);
}

static bool have_same_scope(const char *key, const char *other) {
    pn_bytes scope = pn_option_scope(key);
    return scope.size == pn_option_scope(other).size && starts_with(other, scope);
}

static bool set_the_same(const char *key, const char *other) {
    if (strcasecmp(key, other) == 0) return true;
    for (pn_cloud cloud = PN_S3; cloud < PN_CLOUD_COUNT; cloud++) {
        pn_setting setting = pn_option_setting(cloud, key);
        if (setting != PN_SET_NOTHING && setting != PN_SET_HEADER &&
            setting == pn_option_setting(cloud, other))
            return have_same_scope(key, other);
    }
    return false;
}

bool pn_options_replace(pn_option_list options, const char *key) {
    for (size_t i = 0; i < options.count; i++) {
        if (set_the_same(key, options.items[i].key)) return true;
    }
    return false;
}

static bool is_credential(pn_cloud cloud, pennon_option option) {
    return option.value[0] && pn_setting_gives_credentials(pn_option_setting(cloud, option.key));
}

static bool is_hidden(pennon_option option, pn_option_list upper) {
    for (pn_cloud cloud = PN_S3; cloud < PN_CLOUD_COUNT; cloud++) {
        for (size_t i = 0; i < upper.count && is_credential(cloud, option); i++) {
            if (is_credential(cloud, upper.items[i]) &&
                have_same_scope(option.key, upper.items[i].key))
                return true;
        }
    }
    return pn_options_replace(upper, option.key);
}

pennon_status pn_options_layer(pn_arena *arena, pn_option_list lower, pn_option_list upper,
                               pn_option_list *out, pennon_error *error) {
    pennon_option *items = PN_NEW(arena, pennon_option, lower.count + upper.count);
    if (!items) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < lower.count; i++) {
        if (!is_hidden(lower.items[i], upper)) items[count++] = lower.items[i];
    }
    pn_copy(items + count, upper.items, upper.count * sizeof *items);
    *out = (pn_option_list){items, count + upper.count};
    return PENNON_OK;
}

bool pn_option_diverts(pn_cloud cloud, pennon_option option) {
    const pn_known_option *found = pn_option_find(cloud, option.key, NULL);
    if (!found || !(found->traits & PN_ROUTE)) return false;
    const char *ambient = pn_option_from_environment(found, cloud);
    if (found->kind == PN_OPTION_FLAG)
        return pn_value_is_true(option.value) != (ambient && pn_value_is_true(ambient));
    return strcmp(ambient ? ambient : "", option.value) != 0;
}
