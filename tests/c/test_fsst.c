/* Decoding and searching FSST strings, under random symbol tables and any choice of symbols. */
#include <stdlib.h>

#include "check.h"
#include "encoding/fsst_search.h"
#include "encoding/kernels.h"

enum { ESCAPE = PN_FSST_ESCAPE, MOST_CODES = 9000 };

static pennon_error error;

typedef struct sample {
    uint64_t seed;
    size_t letters;
    bool has_255;
    pn_fsst fsst;
    pn_array codes, plain;
} sample;

static size_t below(sample *s, size_t bound) { return next_random(&s->seed) % bound; }

/* Letters are small, so that they are also codes of symbols, or as high as those of UTF-8. */
static uint8_t random_letter(sample *s) {
    const size_t letter = below(s, s->letters);
    return (uint8_t)(letter % 2 ? letter / 2 : 254 + s->has_255 - letter / 2);
}

/* Bytes past a symbol's length may be anything, and a symbol may be empty. */
static void choose_symbols(sample *s) {
    s->fsst = (pn_fsst){.compressed = true};
    for (size_t code = 0, count = below(s, 2) ? 255 : below(s, 255); code < count; code++) {
        s->fsst.lengths[code] = (uint8_t)below(s, below(s, 2) ? 9 : 4);
        for (size_t i = 0; i < 8; i++) s->fsst.symbols[code] |= (uint64_t)random_letter(s) << i * 8;
    }
}

static void add_string(sample *s, size_t count, size_t one_escape_in) {
    static uint8_t codes[2 * MOST_CODES], plain[8 * MOST_CODES + 8];
    size_t size = 0, plain_size = 0;
    for (size_t i = 0; i < count; i++) {
        if (below(s, one_escape_in) == 0) {
            codes[size++] = ESCAPE;
            codes[size++] = plain[plain_size++] = random_letter(s);
        } else {
            const uint8_t code = codes[size++] = (uint8_t)below(s, ESCAPE);
            memcpy(plain + plain_size, &s->fsst.symbols[code], 8);
            plain_size += s->fsst.lengths[code];
        }
    }
    assert_ok(pn_array_append_value(&s->codes, codes, size, &error));
    assert_ok(pn_array_append_value(&s->plain, plain, plain_size, &error));
}

static pn_array empty_strings(bool is_large) {
    pn_array array;
    const pn_type type = {.id = is_large ? PN_LARGE_BINARY : PN_BINARY};
    assert_ok(pn_array_init(&array, &type, NULL, &error));
    return array;
}

static sample make_sample(uint64_t seed) {
    static const size_t letters[] = {2, 5, 26, 200}, longest[] = {3, 12, 60, MOST_CODES};
    static const size_t one_escape_in[] = {1, 3, 30, 100000};
    sample s = {.seed = seed};
    s.letters = letters[below(&s, 4)];
    s.has_255 = below(&s, 3) == 0;
    choose_symbols(&s);
    s.codes = empty_strings(below(&s, 2));
    s.plain = empty_strings(false);
    const size_t most = longest[below(&s, 4)], escapes = one_escape_in[below(&s, 4)];
    while (s.codes.values.size < 6000) add_string(&s, below(&s, most + 1), escapes);
    return s;
}

static void release_sample(sample *s) {
    pn_array_release(&s->codes);
    pn_array_release(&s->plain);
}

/* All the rows, a range or most of them. */
static pn_rows choose_rows(sample *s, uint32_t *picks) {
    const size_t length = s->codes.length, first = below(s, length / 2 + 1);
    if (below(s, 2))
        return below(s, 2) ? pn_rows_range(0, length) : pn_rows_range(first, length / 2);
    size_t count = 0;
    for (size_t row = 0; row < length; row++) {
        if (below(s, 5)) picks[count++] = (uint32_t)row;
    }
    return (pn_rows){0, count, picks};
}

static size_t rounds(size_t usual) {
    const char *more = getenv("PENNON_TEST_ROUNDS");
    return usual + (more ? strtoul(more, NULL, 10) : 0);
}

TEST(the_kernels_agree_with_their_scalar_twins) {
    const pn_decode_kernels *scalar = pn_decode_kernels_for(PN_ISA_SCALAR), *best = pn_decoders();
    for (uint64_t seed = 0; seed < 100; seed++) {
        sample s = make_sample(seed);
        const uint8_t *codes = s.codes.values.data;
        pn_pair_sets sets;
        for (size_t i = 0; i < sizeof sets; i++) ((uint8_t *)&sets)[i] = (uint8_t)below(&s, 256);
        const size_t count = 1 + below(&s, seed % 2 ? 100 : 1000);
        uint16_t starts[2][1100];
        uint64_t escapes[2][20], members[2][20];
        uint8_t text[2][pn_fsst_room(1000)];
        scalar->fsst_decode(&s.fsst, codes, count, starts[0], escapes[0], text[0]);
        best->fsst_decode(&s.fsst, codes, count, starts[1], escapes[1], text[1]);
        scalar->mark_pairs(codes, count, &sets, members[0]);
        best->mark_pairs(codes, count, &sets, members[1]);
        assert_memory_equal(starts[0], starts[1], (count + 1) * sizeof **starts);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(pn_bit((uint8_t *)escapes[0], i), pn_bit((uint8_t *)escapes[1], i));
            assert_int_equal(pn_bit((uint8_t *)members[0], i), pn_bit((uint8_t *)members[1], i));
            if (i == 0 || !pn_bit((uint8_t *)escapes[0], i - 1))
                assert_memory_equal(text[0] + starts[0][i], text[1] + starts[0][i],
                                    starts[0][i + 1] - starts[0][i]);
        }
        release_sample(&s);
    }
}

TEST(any_codes_decode_to_their_symbols) {
    static uint32_t picks[20000];
    for (uint64_t seed = 0; seed < rounds(200); seed++) {
        sample s = make_sample(seed);
        pn_array out = empty_strings(seed % 2);
        const pn_rows rows = choose_rows(&s, picks);
        assert_ok(pn_array_append_value(&out, "first", 5, &error));
        assert_ok(pn_array_reserve_values(&out, seed % 3 * 20000, &error));
        assert_ok(
            pn_fsst_append(&out, &s.fsst, pn_array_strings(&s.codes), rows, NULL, NULL, &error));
        assert_int_equal(out.length, 1 + rows.count);
        assert_int_equal(pn_array_offset(&out, out.length), out.values.size);
        for (size_t i = 0; i < rows.count; i++)
            assert_true(pn_bytes_equal(pn_array_value(&out, 1 + i),
                                       pn_array_value(&s.plain, pn_rows_at(rows, i))));
        pn_array_release(&out);
        release_sample(&s);
    }
}

/* How many bytes of one string are said to be ASCII, under a table of one symbol. */
static size_t ascii_bytes_of(const char *symbol, uint8_t length, pn_bytes codes) {
    uint8_t table[17] = {1, 0, 0, 1, 'T', 'S', 'S', 'F', [16] = length};
    memcpy(table + 8, symbol, 8);
    pn_fsst fsst;
    pn_array stored = empty_strings(false), out = empty_strings(false);
    size_t ascii_bytes = 0;
    assert_ok(pn_fsst_parse((pn_bytes){table, sizeof table}, &fsst, &error));
    assert_ok(pn_array_append_value(&stored, codes.data, codes.size, &error));
    assert_ok(pn_fsst_append(&out, &fsst, pn_array_strings(&stored), pn_rows_range(0, 1), NULL,
                             &ascii_bytes, &error));
    pn_array_release(&stored);
    pn_array_release(&out);
    return ascii_bytes;
}

TEST(text_is_ascii_only_if_its_symbols_and_literals_are) {
    const uint8_t low[] = {0, ESCAPE, 0x7f, 0}, high[] = {0, ESCAPE, 0x80, 0};
    assert_int_equal(ascii_bytes_of("abcdefg\x80", 7, (pn_bytes){low, sizeof low}), 15);
    assert_int_equal(ascii_bytes_of("abcdefg\x80", 7, (pn_bytes){high, sizeof high}), 0);
    assert_int_equal(ascii_bytes_of("abcdefg\x80", 8, (pn_bytes){low, sizeof low}), 0);
    assert_int_equal(ascii_bytes_of("\x80ghijklm", 1, (pn_bytes){low, sizeof low}), 0);
}

TEST(an_escape_at_the_very_end_is_refused) {
    static uint8_t codes[MOST_CODES];
    static const size_t sizes[] = {1, 32, 33, 4096, 4097, 8192};
    const pn_fsst fsst = {.compressed = true};
    for (size_t i = 0; i < PN_COUNT(sizes); i++) {
        pn_array damaged = empty_strings(false), out = empty_strings(false);
        codes[sizes[i] - 1] = ESCAPE;
        assert_ok(pn_array_append_value(&damaged, codes, sizes[i], &error));
        codes[sizes[i] - 1] = 0;
        assert_fails(pn_fsst_append(&out, &fsst, pn_array_strings(&damaged), pn_rows_range(0, 1),
                                    NULL, NULL, &error),
                     PENNON_CORRUPT, "ends in an escape");
        pn_array_release(&damaged);
        pn_array_release(&out);
    }
}

static bool holds(pn_bytes text, const pn_needle *needle) {
    const size_t size = needle->text.size;
    for (size_t at = 0; at + size <= text.size; at++) {
        if ((!needle->at_start || at == 0) && (!needle->at_end || at + size == text.size) &&
            text.data[at] == *needle->text.data &&
            memcmp(text.data + at, needle->text.data, size) == 0)
            return true;
    }
    return false;
}

static bool is_of_interest(pn_bytes text, const pn_needles *needles) {
    bool all = false;
    for (const pn_needle *at = needles->needle; at < needles->needle + needles->count; at++) {
        if (at->starts_group && all) return true;
        all = (all || at->starts_group) && holds(text, at);
    }
    return all;
}

/* The needles of a group are cut from one string, so that they are found. */
static pn_needles choose_needles(sample *s) {
    pn_needles needles = {.count = 1 + below(s, 4)};
    pn_bytes source = {0};
    for (pn_needle *at = needles.needle; at < needles.needle + needles.count; at++) {
        at->starts_group = at == needles.needle || below(s, 2);
        if (at->starts_group) source = pn_array_value(&s->plain, below(s, s->plain.length));
        if (source.size == 0) source = pn_bytes_of("\1");
        at->at_start = below(s, 4) == 0;
        at->at_end = below(s, 4) == 0;
        size_t size = 1 + below(s, pn_min(source.size, below(s, 4) ? 10 : 70));
        if (at->at_start && at->at_end) size = source.size;
        const size_t room = source.size - size;
        at->text = (pn_bytes){source.data + (at->at_start ? 0
                                             : at->at_end ? room
                                                          : below(s, room + 1)),
                              size};
    }
    return needles;
}

TEST(a_search_empties_only_strings_without_the_needles_and_most_of_those) {
    static uint32_t picks[20000];
    size_t others = 0, emptied = 0;
    for (uint64_t seed = 0; seed < rounds(1000); seed++) {
        sample s = make_sample(seed);
        const pn_needles needles = choose_needles(&s);
        const pn_rows rows = choose_rows(&s, picks);
        pn_array out = empty_strings(seed % 2);
        pn_fsst_search *search;
        assert_ok(pn_fsst_search_create(&needles, NULL, &search, &error));
        pn_fsst_search_begin(search, &out);
        assert_ok(
            pn_fsst_append(&out, &s.fsst, pn_array_strings(&s.codes), rows, search, NULL, &error));
        assert_int_equal(out.length, rows.count);
        for (size_t i = 0; i < rows.count; i++) {
            const pn_bytes text = pn_array_value(&s.plain, pn_rows_at(rows, i));
            const bool is_wanted = is_of_interest(text, &needles);
            const bool is_kept = pn_bytes_equal(pn_array_value(&out, i), text);
            assert_true(is_kept || (!is_wanted && pn_array_value(&out, i).size == 0));
            others += !is_wanted && text.size;
            emptied += !is_kept;
        }
        pn_fsst_search_close(search);
        pn_array_release(&out);
        release_sample(&s);
    }
    assert_true(emptied > others / 10 * 9);
}

/* A table may take the place of another between two reads. */
TEST(a_search_follows_the_symbol_table) {
    const pn_needles needles = {1, {{pn_bytes_of("ab"), .starts_group = true}}};
    pn_fsst fsst = {.compressed = true, .symbols = {'a', 'b', 'c'}, .lengths = {1, 1, 1}};
    pn_array codes = empty_strings(false), out = empty_strings(false);
    for (size_t i = 0; i < 1000; i++)
        assert_ok(pn_array_append_value(&codes, i == 7 ? "\0\2" : "\0\0", 2, &error));
    pn_fsst_search *search;
    assert_ok(pn_fsst_search_create(&needles, NULL, &search, &error));
    for (size_t read = 0; read < 2; read++, fsst.symbols[2] = 'b') {
        pn_fsst_search_begin(search, &out);
        assert_ok(pn_fsst_append(&out, &fsst, pn_array_strings(&codes), pn_rows_range(0, 1000),
                                 search, NULL, &error));
        assert_int_equal(out.values.size, 2 * read);
    }
    pn_fsst_search_close(search);
    pn_array_release(&codes);
    pn_array_release(&out);
}

TEST(only_the_target_is_searched) {
    sample s = make_sample(1);
    pn_array target = empty_strings(false), other = empty_strings(false);
    pn_fsst_search *search;
    assert_ok(pn_fsst_search_create(&(pn_needles){0}, NULL, &search, &error));
    pn_fsst_search_begin(search, &target);
    const pn_strings codes = pn_array_strings(&s.codes);
    const pn_rows all = pn_rows_range(0, s.codes.length);
    assert_ok(pn_fsst_append(&target, &s.fsst, codes, all, search, NULL, &error));
    assert_ok(pn_fsst_append(&other, &s.fsst, codes, all, search, NULL, &error));
    assert_int_equal(target.values.size, 0);
    assert_int_equal(other.values.size, s.plain.values.size);
    pn_fsst_search_close(search);
    pn_array_release(&target);
    pn_array_release(&other);
    release_sample(&s);
}

/* Strings that end in an escape, or start with its literal. */
TEST(a_search_of_damaged_strings_fails_or_gives_every_row) {
    for (uint64_t seed = 0; seed < rounds(200); seed++) {
        sample s = make_sample(seed);
        const pn_needles needles = choose_needles(&s);
        for (size_t i = 0; i < 500; i++)
            s.codes.values.data[below(&s, s.codes.values.size)] = ESCAPE;
        pn_array out = empty_strings(false);
        pn_fsst_search *search;
        assert_ok(pn_fsst_search_create(&needles, NULL, &search, &error));
        pn_fsst_search_begin(search, &out);
        const pennon_status status =
            pn_fsst_append(&out, &s.fsst, pn_array_strings(&s.codes),
                           pn_rows_range(0, s.codes.length), search, NULL, &error);
        if (status == PENNON_OK) {
            assert_int_equal(out.length, s.codes.length);
            assert_true(pn_decoders()->ascend(out.offsets.data, out.length + 1));
            assert_int_equal(pn_array_offset(&out, out.length), out.values.size);
        } else {
            assert_int_equal(status, PENNON_CORRUPT);
        }
        pn_fsst_search_close(search);
        pn_array_release(&out);
        release_sample(&s);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_kernels_agree_with_their_scalar_twins),
        cmocka_unit_test(any_codes_decode_to_their_symbols),
        cmocka_unit_test(text_is_ascii_only_if_its_symbols_and_literals_are),
        cmocka_unit_test(an_escape_at_the_very_end_is_refused),
        cmocka_unit_test(a_search_empties_only_strings_without_the_needles_and_most_of_those),
        cmocka_unit_test(a_search_follows_the_symbol_table),
        cmocka_unit_test(only_the_target_is_searched),
        cmocka_unit_test(a_search_of_damaged_strings_fails_or_gives_every_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
