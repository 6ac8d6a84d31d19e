#include "parse/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <utf8proc.h>

/* Far beyond any plan or query: it stops a wrong path from using up the memory. */
enum { MAX_FILE_GIB = 1, READ_SIZE = 64 << 10 };

static bool is_stdin(const char *path) { return strcmp(path, "-") == 0; }

const char *file_label(const char *path) { return is_stdin(path) ? "standard input" : path; }

static _Noreturn void cannot_read(const char *path) {
    const char *advice = errno == EISDIR   ? "; a file is wanted here, not a table"
                         : errno == ENOENT ? "; check the path, or give - for standard input"
                                           : "";
    fail(EXIT_FAILED, "cannot read %s: %s%s", file_label(path), strerror(errno), advice);
}

int open_input(const char *path) {
    static bool stdin_is_spent;
    if (is_stdin(path) && stdin_is_spent)
        wrong_call("standard input can be read only once; name a file for the other -");
    stdin_is_spent |= is_stdin(path);
    int descriptor = is_stdin(path) ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) cannot_read(path);
    return descriptor;
}

text read_file(const char *path) {
    int descriptor = open_input(path);
    text content = {0};
    for (ssize_t got; (got = read(descriptor, text_room(&content, READ_SIZE), READ_SIZE)) != 0;) {
        if (got < 0 && errno != EINTR) cannot_read(path);
        if (got > 0) content.size += (size_t)got;
        if (content.size > (size_t)MAX_FILE_GIB << 30)
            wrong_call("%s is larger than %d GiB; check that it is the right file",
                       file_label(path), MAX_FILE_GIB);
    }
    if (!is_stdin(path)) (void)close(descriptor);
    return content;
}

static int32_t utf16_unit(span bytes, size_t at, bool is_big_endian) {
    if (bytes.size - at < 2) return -1;
    return (uint8_t)bytes.data[at + is_big_endian] | (uint8_t)bytes.data[at + !is_big_endian] << 8;
}

static text from_utf16(span bytes, bool is_big_endian, const char *label) {
    text converted = {0};
    for (size_t at = 2; at < bytes.size; at += 2) {
        int32_t code = utf16_unit(bytes, at, is_big_endian);
        if (code >= 0xd800 && code < 0xdc00) {
            int32_t low = utf16_unit(bytes, at += 2, is_big_endian) - 0xdc00;
            code = low >= 0 && low < 0x400 ? 0x10000 + (code - 0xd800) * 0x400 + low : -1;
        }
        if (!utf8proc_codepoint_valid(code))
            wrong_call("%s starts as UTF-16 but is not, at byte %zu; save it as UTF-8", label, at);
        converted.size += (size_t)utf8proc_encode_char(code, (uint8_t *)text_room(&converted, 4));
    }
    return converted;
}

void convert_to_utf8(text *content, const char *label) {
    span bytes = text_span(content);
    if (span_starts_with(bytes, "\xef\xbb\xbf")) {
        content->size -= 3;
        memmove(content->data, content->data + 3, content->size);
    } else if (span_starts_with(bytes, "\xff\xfe") || span_starts_with(bytes, "\xfe\xff")) {
        text converted = from_utf16(bytes, bytes.data[0] == '\xfe', label);
        text_release(content);
        *content = converted;
    }
}

text read_text_file(const char *path) {
    text content = read_file(path);
    convert_to_utf8(&content, file_label(path));
    return content;
}
