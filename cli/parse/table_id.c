#include "parse/table_id.h"

/* Each copies one level into `level`, and returns what follows it. */
static const char *read_plain(const char *at, char *level) {
    size_t size = strcspn(at, ".");
    memcpy(level, at, size);
    return at + size;
}

static const char *read_quoted(const char *at, char *level) {
    for (at++; *at && (at[0] != '`' || at[1] == '`'); at += *at == '`' ? 2 : 1) *level++ = *at;
    if (!at[0] || (at[1] && at[1] != '.'))
        wrong_call("backticks go around a whole level of a name, as in shop.`items.v2`");
    return at + 1;
}

name_list parse_table_id(const char *argument) {
    name_list id = {0};
    if (!argument || !argument[0]) return id;
    const char *at = argument;
    do {
        char *level = allocate(strlen(at) + 1, 1);
        id.names = reallocate(id.names, id.count + 1, sizeof *id.names);
        id.names[id.count++] = level;
        at = *at == '`' ? read_quoted(at, level) : read_plain(at, level);
    } while (*at++ == '.');
    return id;
}
