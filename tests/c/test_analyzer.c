/* The analyzers of Lance's earlier releases, and how an index shows which it needs. pylance judges
 * the latest in tests/write/test_build_text_indexes.py. */
#include "check.h"
#include "text/analyzer.h"

static void assert_tokens(pn_generation generation, const char *text, const char *expected) {
    pennon_error error;
    pn_analyzer_settings settings = pn_analyzer_defaults();
    settings.generation = generation;
    pn_analyzer *analyzer;
    assert_ok(pn_analyzer_create(&settings, &analyzer, &error));
    for (int round = 0; round < 3; round++) {
        pn_tokens tokens;
        pn_text terms = {0};
        assert_ok(pn_analyze(analyzer, pn_bytes_of(text), &tokens, &error));
        for (size_t i = 0; i < tokens.count; i++) {
            const pn_bytes term = pn_analyzer_term(analyzer, tokens.items[i].term);
            pn_text_format(&terms, "%s%.*s", i ? " " : "", (int)term.size, (const char *)term.data);
        }
        assert_string_equal(pn_text_view(&terms), expected);
        pn_text_release(&terms);
        if (round == 1) pn_analyzer_forget(analyzer);
    }
    pn_analyzer_close(analyzer);
}

TEST(stems_changed_with_release_11) {
    const char *text = "added evening University organization international emergency biologist "
                       "paste vying dying herrings exceedingly";
    assert_tokens(PN_LANCE_9, text,
                  "ad even univers organ intern emerg biologist past vy die herring exceed");
    assert_tokens(PN_LANCE_11, text,
                  "add evening universiti organiz internat emergenc biolog paste vie die herring "
                  "exceed");
}

TEST(stop_words_changed_with_releases_9_and_14) {
    const char *text = "The cans you don't very not";
    assert_tokens(PN_LANCE_0, text, "can you don t veri");
    assert_tokens(PN_LANCE_9, text, "veri");
    assert_tokens(PN_LANCE_14, text, "don t veri not");
}

static pennon_status read_settings(const char *params, size_t keys, const char *details,
                                   pn_generation *generation, pennon_error *error) {
    const pn_metadata metadata[] = {{pn_bytes_of("params"), pn_bytes_of(params)},
                                    {pn_bytes_of("format_version"), pn_bytes_of("2")}};
    const pn_field schema = {.metadata_count = keys, .metadata = metadata};
    pn_arena arena = {0};
    pn_analyzer_settings settings = {0};
    const pennon_status status =
        pn_analyzer_settings_read(&arena, &schema, pn_bytes_of(details), &settings, error);
    *generation = settings.generation;
    pn_arena_release(&arena);
    return status;
}

TEST(what_a_segment_states_shows_its_generation) {
    pennon_error error;
    pn_generation generation;
    assert_ok(read_settings("{}", 1, "", &generation, &error));
    assert_int_equal(generation, PN_LANCE_0);
    assert_ok(read_settings("{}", 2, "", &generation, &error));
    assert_int_equal(generation, PN_LANCE_9);
    assert_ok(read_settings("{}", 2, "\x78\x02", &generation, &error));
    assert_int_equal(generation, PN_LANCE_14);
}

TEST(other_analyzers_are_refused_by_name) {
    static const struct {
        const char *params, *details;
        pennon_status status;
        const char *words;
    } CASES[] = {
        {"{\"base_tokenizer\": \"jieba/default\"}", "", PENNON_UNSUPPORTED, "'jieba/default'"},
        {"{\"lance_tokenizer\": \"json\"}", "", PENNON_UNSUPPORTED, "'json'"},
        {"{\"language\": \"Elvish\"}", "", PENNON_UNSUPPORTED, "'Elvish'"},
        {"{\"synonyms\": true}", "", PENNON_UNSUPPORTED, "'synonyms'"},
        {"{}", "\x70\x01", PENNON_UNSUPPORTED, "list_element"},
        {"{\"stem\": 1}", "", PENNON_CORRUPT, "stem"},
        {"[", "", PENNON_CORRUPT, "no JSON object"},
        {"{}", "\x70", PENNON_CORRUPT, "malformed"},
    };
    for (size_t i = 0; i < PN_COUNT(CASES); i++) {
        pennon_error error;
        pn_generation generation;
        assert_fails(read_settings(CASES[i].params, 2, CASES[i].details, &generation, &error),
                     CASES[i].status, CASES[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stems_changed_with_release_11),
        cmocka_unit_test(stop_words_changed_with_releases_9_and_14),
        cmocka_unit_test(what_a_segment_states_shows_its_generation),
        cmocka_unit_test(other_analyzers_are_refused_by_name),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
