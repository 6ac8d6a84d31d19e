/* A line with an index's settings, and then a text, which each generation analyzes. */
#include "text/analyzer.h"

#include "base/utf8.h"
#include "harness/check.h"
#include "harness/mutate.h"

static void analyze(const pn_analyzer_settings *settings, pn_bytes text) {
    pennon_error error;
    pn_analyzer *analyzer;
    if (!succeeded(pn_analyzer_create(settings, &analyzer, &error), &error)) return;
    pn_tokens tokens;
    REQUIRE(succeeded(pn_analyze(analyzer, text, &tokens, &error), &error) == pn_is_utf8(text));
    for (size_t i = 0; i < tokens.count; i++) {
        REQUIRE(tokens.items[i].term < pn_analyzer_term_count(analyzer));
        REQUIRE(i == 0 || tokens.items[i - 1].position <= tokens.items[i].position);
        REQUIRE(pn_is_utf8(pn_analyzer_term(analyzer, tokens.items[i].term)));
    }
    pn_analyzer_close(analyzer);
}

static bool read_settings(pn_arena *arena, pn_bytes json, pn_analyzer_settings *out) {
    pennon_error error;
    const pn_metadata params = {pn_bytes_of("params"), json};
    const pn_field schema = {.metadata_count = 1, .metadata = &params};
    return succeeded(pn_analyzer_settings_read(arena, &schema, (pn_bytes){0}, out, &error), &error);
}

static void check_printed(pn_arena *arena, const pn_analyzer_settings *settings) {
    char *json = NULL;
    pn_analyzer_settings again;
    REQUIRE(pn_analyzer_settings_print(settings, &json, NULL) == PENNON_OK);
    REQUIRE(read_settings(arena, pn_bytes_of(json), &again));
    REQUIRE(pn_analyzer_settings_equal(settings, &again));
    check_text(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { LONGEST_TEXT = 2048 };
    const uint8_t *end = size ? memchr(data, '\n', size) : NULL;
    const size_t line = end ? (size_t)(end - data) + 1 : 0;
    pn_arena arena = {0};
    pn_analyzer_settings settings;
    if (read_settings(&arena, (pn_bytes){data, line}, &settings)) {
        check_printed(&arena, &settings);
    } else {
        settings = pn_analyzer_defaults();
    }
    for (int generation = PN_LANCE_14; generation <= PN_LANCE_0; generation++) {
        settings.generation = (pn_generation)generation;
        analyze(&settings, (pn_bytes){data + line, pn_min(size - line, LONGEST_TEXT)});
    }
    pn_arena_release(&arena);
    return 0;
}
