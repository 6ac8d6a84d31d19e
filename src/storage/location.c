#include "storage/location.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/uuid.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

pn_bytes pn_location_scheme(const char *location) {
    if (location[0] == '/') return (pn_bytes){0};
    size_t size = strspn(location, LETTERS "0123456789+-.");
    bool is_uri = strspn(location, LETTERS) > 0 && strncmp(location + size, "://", 3) == 0;
    return (pn_bytes){(const uint8_t *)location, is_uri ? size : 0};
}

static int hex_value(char digit) {
    if (digit >= '0' && digit <= '9') return digit - '0';
    if (digit >= 'a' && digit <= 'f') return digit - 'a' + 10;
    if (digit >= 'A' && digit <= 'F') return digit - 'A' + 10;
    return -1;
}

void pn_percent_decode(char *text) {
    char *to = text;
    for (const char *from = text; *from;) {
        bool is_escape = from[0] == '%' && hex_value(from[1]) >= 0 && hex_value(from[2]) >= 0;
        int byte = is_escape ? hex_value(from[1]) * 16 + hex_value(from[2]) : 0;
        *to++ = (char)(byte ? byte : *from);
        from += byte ? 3 : 1;
    }
    *to = '\0';
}

/* In place, and by the text alone: the parts of an absolute path need not exist. */
static void normalise(char *path) {
    size_t size = 0;
    for (const char *part = path; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && part[0] == '.' && part[1] == '.') {
            while (size > 0 && path[--size] != '/') continue;
        } else if (length != 1 || part[0] != '.') {
            path[size++] = '/';
            memmove(path + size, part, length);
            size += length;
        }
        part += length;
    }
    path[pn_max(size, 1)] = '\0';
}

/* The longer schemes choose among Lance's own ways to read a file. */
static bool is_file_uri(const char *uri) {
    static const char *const starts[] = {"file:/", "file+uring:/", "file-object-store:/"};
    for (size_t i = 0; i < PN_COUNT(starts); i++) {
        if (strncasecmp(uri, starts[i], strlen(starts[i])) == 0) return true;
    }
    return false;
}

static pennon_status path_of_file_uri(pn_arena *arena, const char *uri, char **out,
                                      pennon_error *error) {
    const char *path = strchr(uri, ':') + 1;
    if (strncasecmp(path, "//localhost/", 12) == 0) {
        path += 11;
    } else if (path[1] == '/' && path[2] != '/') {
        return pn_invalid(error, "%s names a host; write a local path as file:///directory/name",
                          pn_location_name(uri).text);
    }
    *out = pn_arena_copy(arena, path, strcspn(path, "?#"));
    if (*out) pn_percent_decode(*out);
    return PENNON_OK;
}

static pennon_status absolute_path(pn_arena *arena, const char *path, char **out,
                                   pennon_error *error) {
    char directory[PATH_MAX];
    const char *home = path[0] == '~' && (path[1] == '/' || !path[1]) ? getenv("HOME") : NULL;
    if (path[0] == '/') {
        *out = pn_arena_strdup(arena, path);
    } else if (home && home[0] == '/') {
        *out = pn_arena_format(arena, "%s%s", home, path + 1);
    } else if (getcwd(directory, sizeof directory)) {
        *out = pn_arena_format(arena, "%s/%s", directory, path);
    } else {
        return pn_fail(error, PENNON_STORAGE, "%s is relative, but there is no current directory",
                       path);
    }
    return PENNON_OK;
}

pennon_status pn_location_absolute(pn_arena *arena, const char *given, const char **out,
                                   pennon_error *error) {
    char *location = NULL;
    size_t scheme_size = pn_location_scheme(given).size;
    if (!given[0]) return pn_invalid(error, "the location is empty; give a path or a URI");
    if (is_file_uri(given)) {
        PN_TRY(path_of_file_uri(arena, given, &location, error));
    } else if (scheme_size) {
        size_t size = strlen(given);
        while (size > scheme_size + strlen("://") && given[size - 1] == '/') size--;
        location = pn_arena_copy(arena, given, size);
    } else {
        PN_TRY(absolute_path(arena, given, &location, error));
    }
    if (!location) return pn_out_of_memory(error);
    if (location[0] == '/') normalise(location);
    *out = location;
    return PENNON_OK;
}

bool pn_path_stays_below(pn_bytes path) {
    if (path.size == 0 || path.data[0] == '/' || memchr(path.data, 0, path.size)) return false;
    for (size_t start = 0, end = 0; end <= path.size; end++) {
        /* Azure and some web servers take a backslash for a slash. */
        if (end < path.size && path.data[end] != '/' && path.data[end] != '\\') continue;
        if (end - start == 2 && memcmp(path.data + start, "..", 2) == 0) return false;
        start = end + 1;
    }
    return true;
}

pennon_status pn_location_join(pn_arena *arena, const char *root, pn_bytes relative,
                               const char **out, pennon_error *error) {
    if (!pn_path_stays_below(relative))
        return pn_corrupt(
            error, "the path '%.*s' does not stay below %s", (int)pn_min(relative.size, 200),
            relative.size ? (const char *)relative.data : "", pn_location_name(root).text);
    pn_bytes head = pn_bytes_of(root);
    bool is_uri = pn_location_scheme(root).size;
    char *joined = pn_arena_alloc(arena, head.size + relative.size * (is_uri ? 3 : 1) + 2, 1);
    if (!joined) return pn_out_of_memory(error);
    memcpy(joined, head.data, head.size);
    joined[head.size] = '/';
    char *to = joined + head.size + 1;
    for (size_t i = 0; i < relative.size; i++) {
        if (is_uri && strchr("%?#", relative.data[i])) {
            to += sprintf(to, "%%%02X", relative.data[i]);
        } else {
            *to++ = (char)relative.data[i];
        }
    }
    *out = joined;
    return PENNON_OK;
}

pennon_status pn_location_temporary(pn_arena *arena, const char *location, const char **out,
                                    pennon_error *error) {
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    *out = pn_arena_format(arena, "%.*s/.tmp%s", (int)(strrchr(location, '/') - location), location,
                           pn_uuid_print(random).text);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

/* In Azure's URIs, what comes before the '@' is no user. */
static bool names_container(const char *location, const char *start, const char *end) {
    return (strncasecmp(location, "abfs", 4) == 0 || strncasecmp(location, "az:", 3) == 0) &&
           !memchr(start, ':', (size_t)(end - start));
}

pn_location_label pn_location_name(const char *location) {
    pn_location_label label;
    size_t scheme_size = pn_location_scheme(location).size;
    size_t prefix = scheme_size ? scheme_size + strlen("://") : 0;
    const char *rest = location + prefix;
    const char *user_end = prefix ? memrchr(rest, '@', strcspn(rest, "/?#")) : NULL;
    if (user_end && !names_container(location, rest, user_end)) rest = user_end + 1;
    size_t size = strcspn(rest, prefix ? "?#" : "");
    (void)snprintf(label.text, sizeof label.text, "%.*s%.*s", (int)pn_min(prefix, 40), location,
                   (int)pn_min(size, sizeof label.text - 41), rest);
    return label;
}

bool pn_uri_is_public(const char *uri) {
    return !pn_location_scheme(uri).size || !strpbrk(uri, "@?#");
}
