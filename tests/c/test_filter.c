/* Bound filters: their steps, their kernels, and the arithmetic under them. */
#include <math.h>
#include <time.h>

#include "check.h"
#include "expr/eval/kernels.h"
#include "expr/filter.h"
#include "expr/time/calendar.h"

static pennon_error error;

static const pn_field LEAVES[] = {{.name = "x", .id = 5, .type.id = PN_INT32},
                                  {.name = "y", .id = 6, .type.id = PN_STRING},
                                  {.name = "z", .id = 7, .type.id = PN_INT32}};
static const pn_field COLUMNS[] = {
    {.name = "a", .id = 1, .type.id = PN_INT64},
    {.name = "b", .id = 2, .type.id = PN_INT64},
    {.name = "s", .id = 3, .type.id = PN_STRING},
    {.name = "st", .id = 4, .type = {.id = PN_STRUCT, .child_count = 3, .children = LEAVES}}};
static const pn_field SCHEMA = {.type = {.id = PN_STRUCT, .child_count = 4, .children = COLUMNS}};

static pn_filter *bind(const char *sql) {
    pennon_expr *expr;
    pn_filter *filter;
    assert_ok(pennon_expr_parse(sql, &expr, &error));
    assert_ok(pn_filter_bind(expr, &SCHEMA, &filter, &error));
    pennon_expr_close(expr);
    return filter;
}

/* Each step is written as its columns, with the leaves of structs, and a ! if it can fail. */
static void check_steps(const char *sql, const char *expected) {
    pn_filter *filter = bind(sql);
    pn_text text = {0};
    for (const pn_filter_step *step = filter->steps; step != filter->steps + filter->step_count;
         step++) {
        for (size_t i = 0; i < step->column_count; i++) {
            const pn_field *column = &filter->columns[step->columns[i]];
            pn_text_format(&text, "%s%s", i ? "," : "", column->name);
            for (size_t j = 0; j < column->type.child_count; j++)
                pn_text_format(&text, ".%s", column->type.children[j].name);
        }
        pn_text_add(&text, step->can_fail ? "!;" : ";");
    }
    assert_string_equal(pn_text_view(&text), expected);
    pn_text_release(&text);
    pn_filter_close(filter);
}

TEST(steps_are_shared_ordered_and_pruned) {
    check_steps("s LIKE '%x%' AND a > 1 AND b = 2 AND a < 9", "b;a;s;");
    check_steps("b * a > 1 AND a + 1 > 0 AND s = 'x'", "s;b,a!;a!;");
    check_steps("st.z = 1 AND st.x > 0", "st.x.z;");
    check_steps("st IS NULL", "st.x;");
    check_steps("st IS NULL OR st.y = 'a'", "st.y;");
    check_steps("1 + 1 = 2 OR a = 1", "");
    check_steps("(a = 1 AND false) OR b = 1", "b;");
}

TEST(what_lies_under_a_null_raises_no_error) {
    const int64_t numbers[] = {1, INT64_MAX, 3};
    pn_filter *filter = bind("a * 2 > 2");
    pn_evaluator *evaluator;
    pn_array values;
    uint8_t passed[1 + PN_SLACK];
    const pn_array *columns[] = {&values};
    assert_ok(pn_evaluator_create(filter, NULL, &evaluator, &error));
    assert_ok(pn_array_init(&values, &COLUMNS[0].type, NULL, &error));
    for (size_t i = 0; i < 3; i++)
        assert_ok(pn_array_append_value(&values, &numbers[i], 8, &error));
    assert_fails(pn_evaluator_run(evaluator, 0, columns, 3, passed, &error),
                 PENNON_INVALID_ARGUMENT, "9223372036854775807 * 2");
    assert_ok(pn_array_mark_nulls(&values, (uint8_t[]){5}, pn_rows_range(0, 3), &error));
    assert_ok(pn_evaluator_run(evaluator, 0, columns, 3, passed, &error));
    assert_int_equal(passed[0], 4);
    pn_array_release(&values);
    pn_evaluator_close(evaluator);
    pn_filter_close(filter);
}

enum { MOST_ROWS = 200, BITMAP = MOST_ROWS / 8 };

/* Bytes from few and extreme values make carries and ties likely. */
static void fill_awkwardly(uint64_t *seed, void *bytes, size_t size) {
    static const uint8_t choices[] = {0, 0, 0xff, 0xff, 0x7f, 0x80, 1};
    uint8_t byte = 0;
    for (size_t i = 0; i < size; i++) {
        if (next_random(seed) % 4 == 0) byte = choices[next_random(seed) % PN_COUNT(choices)];
        ((uint8_t *)bytes)[i] = byte;
    }
}

TEST(range_kernels_equal_their_scalar_twins) {
    static const double bounds[] = {-INFINITY, -1, -0.0, 0, 0x1p-140, 1, INFINITY};
    const pn_filter_kernels *twins[] = {pn_filter_kernels_for(PN_ISA_SCALAR),
                                        pn_filter_kernels_for(pn_cpu_isa())};
    uint64_t seed = 2;
    for (size_t round = 0; round < 2000; round++) {
        pn_uint128 values[MOST_ROWS], range[2];
        fill_awkwardly(&seed, values, sizeof values);
        fill_awkwardly(&seed, range, sizeof range);
        size_t count = round % MOST_ROWS;
        double low = bounds[next_random(&seed) % 7], high = bounds[next_random(&seed) % 7];
        bool with_nan = next_random(&seed) % 2;
        uint8_t bits[2][9][BITMAP] = {0};
        for (size_t i = 0; i < 2; i++) {
            for (size_t width = 0; width < 5; width++)
                twins[i]->integer_range[width](values, count, range[0], range[1], bits[i][width]);
            twins[i]->float_range(values, count, low, high, with_nan, bits[i][5]);
            twins[i]->double_range(values, count, low, high, with_nan, bits[i][6]);
            twins[i]->exceeds(values, values + 1, 4, count, with_nan, bits[i][7]);
            twins[i]->exceeds(values, values + 1, 8, count, with_nan, bits[i][8]);
        }
        assert_memory_equal(bits[0], bits[1], sizeof bits[0]);
    }
}

TEST(the_search_kernel_equals_its_scalar_twin) {
    uint64_t seed = 3;
    for (size_t round = 0; round < 5000; round++) {
        uint8_t needle[80], *text = pn_malloc(round % 300);
        pn_bytes all = {text, round % 300}, part = {needle, 1 + round % (round % 7 ? 6 : 80)};
        fill_awkwardly(&seed, text, all.size);
        fill_awkwardly(&seed, needle, part.size);
        if (round % 2 && part.size <= all.size)
            memcpy(text + all.size - part.size, needle, part.size);
        assert_int_equal(pn_filter_kernels_for(pn_cpu_isa())->find(all, part),
                         pn_filter_kernels_for(PN_ISA_SCALAR)->find(all, part));
        pn_free(text);
    }
}

TEST(wide_division_undoes_multiplication_and_text_undoes_parsing) {
    uint64_t seed = 4;
    for (size_t round = 0; round < 2000; round++) {
        pn_int128 factors[2];
        fill_awkwardly(&seed, factors, sizeof factors);
        pn_wide a = pn_wide_of(factors[0] / 4), b = pn_wide_of(factors[1] / 4);
        pn_number product = {.scale = (int32_t)(round % 70)}, parsed;
        assert_true(pn_wide_multiply(a, b, &product.digits));
        if (pn_wide_sign(b) == 0) continue;
        assert_int_equal(pn_wide_compare(pn_wide_divide(product.digits, b, PN_FLOOR), a), 0);
        assert_int_equal(pn_wide_sign(pn_wide_remainder(product.digits, b)), 0);
        assert_true(pn_number_parse(pn_bytes_of(pn_number_text(&product).text), &parsed));
        assert_int_equal(pn_number_compare(&product, &parsed), 0);
    }
    pn_wide huge = {0, 1};
    assert_false(pn_wide_multiply(huge, huge, &huge));
}

TEST(the_calendar_agrees_with_the_c_library) {
    for (int64_t days = -800000; days < 800000; days += 3) {
        struct tm fields;
        assert_non_null(gmtime_r(&(time_t){days * PN_DAY}, &fields));
        pn_date date = pn_date_from_days(days);
        assert_true(date.year == fields.tm_year + 1900 && date.month == fields.tm_mon + 1 &&
                    date.day == fields.tm_mday && pn_date_to_days(date) == days);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_are_shared_ordered_and_pruned),
        cmocka_unit_test(what_lies_under_a_null_raises_no_error),
        cmocka_unit_test(range_kernels_equal_their_scalar_twins),
        cmocka_unit_test(the_search_kernel_equals_its_scalar_twin),
        cmocka_unit_test(wide_division_undoes_multiplication_and_text_undoes_parsing),
        cmocka_unit_test(the_calendar_agrees_with_the_c_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
