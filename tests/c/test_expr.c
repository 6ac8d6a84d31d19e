/* Filter trees: parsing, printing, JSON, and building them without text. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>

#include "base/poison.h"
#include "check.h"
#include "expr/filter.h"
#include "expr/syntax/tree.h"
#include "expr/time/calendar.h"

static pennon_error error;

static pennon_expr *parse(const char *sql) {
    pennon_expr *expr;
    assert_ok(pennon_expr_parse(sql, &expr, &error));
    return expr;
}

static bool same_tree(const pennon_expr *a, const pennon_expr *b) {
    bool same = a->op == b->op && a->count == b->count && pn_bytes_equal(a->text, b->text) &&
                memcmp(&a->type, &b->type, sizeof a->type) == 0;
    for (size_t i = 0; same && i < a->count; i++) same = same_tree(a->args[i], b->args[i]);
    return same;
}

/* Checks both round trips, and the SQL unless `expected` is NULL. Closes the tree. */
static void check_forms(pennon_expr *expr, const char *expected) {
    char *sql;
    json_t *json;
    pennon_expr *stored;
    assert_ok(pennon_expr_to_sql(expr, &sql, &error));
    if (expected) assert_string_equal(sql, expected);
    pennon_expr *parsed = parse(sql);
    assert_ok(pn_expr_to_json(expr, &json, &error));
    assert_ok(pn_expr_from_json(json, &stored, &error));
    if (!same_tree(expr, parsed) || !same_tree(expr, stored)) fail_msg("changed: %s", sql);
    json_decref(json);
    pennon_free(sql);
    pennon_expr_close(stored);
    pennon_expr_close(parsed);
    pennon_expr_close(expr);
}

TEST(sql_is_printed_in_one_spelling) {
    static const char *const cases[][2] = {
        {"a or b and not c <> 1", "`a` OR (`b` AND NOT (`c` != 1))"},
        {"(a or b) or (c or d)", "`a` OR `b` OR `c` OR `d`"},
        {"1 - (2 - 3) * -4 - -(5)", "1 - (2 - 3) * -4 - -(5)"},
        {"not a in (1) and a is not null", "`a` NOT IN (1) AND `a` IS NOT NULL"},
        {"\"a`b\".c['d'][1]['e''']", "`a``b`.`c`.`d`[1]['e''']"},
        {"x::integer unsigned = 0x0aFF", "CAST(`x` AS int unsigned) = X'0aff'"},
        {"datetime '2024-01-01 00:00:00.1234567'", "timestamp(9) '2024-01-01 00:00:00.1234567'"},
        {"case a when 1 then 2 else 3 end", "CASE WHEN `a` = 1 THEN 2 ELSE 3 END"},
        {"IfNull(a, current_date)", "coalesce(`a`, current_date())"},
    };
    for (size_t i = 0; i < PN_COUNT(cases); i++) check_forms(parse(cases[i][0]), cases[i][1]);
}

static pennon_expr *random_tree(uint64_t *seed, size_t depth) {
    static const char *const leaves[] = {"a",    "`b c`", "1",     "-2.5e-3",          "'it''s'",
                                         "NULL", "true",  "X'00'", "date '2024-01-01'"};
    if (depth == 0) return parse(leaves[next_random(seed) % PN_COUNT(leaves)]);
    pennon_expr *args[3], *tree = NULL;
    for (size_t i = 0; i < 3; i++) args[i] = random_tree(seed, next_random(seed) % depth);
    while (!tree) {
        pn_op last = next_random(seed) % 4 ? PN_OP_CASE : PN_OP_FUNCTION;
        pn_op op = PN_OP_FIELD + next_random(seed) % (last - PN_OP_FIELD + 1);
        static const char *const others[] = {"<<",     "&",    "interval", "jsonb",
                                             "substr", "trim", "overlay",  "now"};
        const char *name =
            op < PN_OP_FUNCTION ? pn_op_name(op) : others[next_random(seed) % PN_COUNT(others)];
        if (op <= PN_OP_LAMBDA) {
            assert_ok(pn_expr_field(args[0], pn_bytes_of("f'`"), &tree, &error));
        } else if (op < PN_OP_OR) {
            assert_ok(pennon_expr_cast(args[0], "decimal(50,2)", op != PN_OP_CAST, &tree, &error));
        } else if (pennon_expr_call(name, (const pennon_expr *const *)args, next_random(seed) % 4,
                                    &tree, NULL) != PENNON_OK) {
            assert_null(tree); /* the wrong number of arguments: try another */
        }
    }
    for (size_t i = 0; i < 3; i++) pennon_expr_close(args[i]);
    return tree;
}

TEST(any_tree_survives_sql_and_json) {
    uint64_t seed = 1;
    for (size_t i = 0; i < 5000; i++) check_forms(random_tree(&seed, 4), NULL);
}

TEST(every_prefix_of_a_filter_is_parsed_or_refused) {
    const char *sql =
        "CASE \"a\" WHEN -.5e+1 THEN [X'00', 0x01][1] END::decimal(4,2) /* é */ NOT "
        "BETWEEN timestamp(3) 'x''' AND f.`g` OR left(s, 1) LIKE 'a' ESCAPE '\\' -- z";
    for (size_t size = 0; size <= strlen(sql); size++) {
        char *prefix = pn_calloc(size + 1, 1);
        pn_copy(prefix, sql, size);
        pennon_expr *expr;
        pennon_status status = pennon_expr_parse(prefix, &expr, &error);
        assert_int_equal(status, expr ? PENNON_OK : PENNON_INVALID_ARGUMENT);
        if (expr) check_forms(expr, NULL);
        pn_free(prefix);
    }
}

#define assert_builds(function, sql, ...)                 \
    do {                                                  \
        pennon_expr *built;                               \
        assert_ok(function(__VA_ARGS__, &built, &error)); \
        check_forms(built, sql);                          \
    } while (0)

TEST(literals_lose_nothing) {
    assert_builds(pennon_expr_bool, "false", false);
    assert_builds(pennon_expr_int, "-9223372036854775808", INT64_MIN);
    assert_builds(pennon_expr_uint, "18446744073709551615", UINT64_MAX);
    assert_builds(pennon_expr_double, "0.1", 0.1);
    assert_builds(pennon_expr_double, "-200.0", -200);
    assert_builds(pennon_expr_double, "9223372036854775808.0", 0x1p63);
    assert_builds(pennon_expr_double, "1e300", 1e300);
    assert_builds(pennon_expr_double, "CAST('NaN' AS double)", NAN);
    assert_builds(pennon_expr_double, "CAST('-inf' AS double)", -INFINITY);
    assert_builds(pennon_expr_decimal, "decimal(4,2) '-12.50'", "-12.50");
    assert_builds(pennon_expr_decimal, "decimal(3,0) '100'", "1e2");
    assert_builds(pennon_expr_string, "'a'' OR 1=1 --'", "a' OR 1=1 --", 12);
    assert_builds(pennon_expr_string, "CAST(X'610062' AS string)", "a\0b", 3);
    assert_builds(pennon_expr_binary, "X''", NULL, 0);
    assert_builds(pennon_expr_date, "date '1969-12-31'", -1);
    assert_builds(pennon_expr_timestamp, "timestamp(9) '1969-12-31 23:59:59.999999999Z'", -1,
                  PENNON_NANOSECONDS, true);
    assert_builds(pennon_expr_timestamp, "timestamp(0) '+292277026596-12-04 15:30:07'", INT64_MAX,
                  PENNON_SECONDS, false);
    assert_builds(pennon_expr_time, "time '00:00:01.500'", 1500, PENNON_MILLISECONDS);
    assert_builds(pennon_expr_duration, "duration(3) '-1.500'", -1500, PENNON_MILLISECONDS);
    assert_builds(pennon_expr_column, "`a.b`.```c`", (const char *[]){"a.b", "`c"}, 2);
}

TEST(wrong_calls_are_refused) {
    pennon_expr *out;
    const pennon_expr *none = NULL;
    const pennon_status invalid = PENNON_INVALID_ARGUMENT;
    assert_fails(pennon_expr_call("st_area", NULL, 0, &out, &error), PENNON_UNSUPPORTED,
                 "'st_area'");
    assert_int_equal(error.reason, PENNON_REASON_FILTER);
    assert_fails(pennon_expr_call("=", NULL, 0, &out, &error), invalid, "takes 2 arguments");
    assert_fails(pennon_expr_call("not", &none, 1, &out, &error), invalid, "NULL");
    assert_fails(pennon_expr_string("\xff", 1, &out, &error), invalid, "UTF-8");
    assert_fails(pennon_expr_decimal("1e80", &out, &error), invalid, "76 digits");
    assert_fails(pennon_expr_time(PN_DAY, PENNON_SECONDS, &out, &error), invalid, "within a day");
    assert_fails(pennon_expr_duration(1, 2, &out, &error), invalid, "pennon_time_unit");
    assert_fails(pennon_expr_column(NULL, 0, &out, &error), invalid, "at least one name");
    assert_null(out);
}

/* Replaces *tree by name(*tree, other). */
static pennon_status extend(const char *name, pennon_expr **tree, const pennon_expr *other) {
    pennon_expr *old = *tree;
    pennon_status status =
        pennon_expr_call(name, (const pennon_expr *[]){old, other}, 2, tree, &error);
    pennon_expr_close(old);
    return status;
}

TEST(a_chain_built_in_pairs_stays_shallow_and_sharing_is_bounded) {
    pennon_expr *leaf = parse("a = 1"), *tree = pn_expr_retain(leaf);
    for (size_t i = 0; i < 1000; i++) assert_ok(extend("or", &tree, leaf));
    assert_int_equal(tree->depth, 3);
    while (extend("+", &tree, tree) == PENNON_OK) continue;
    assert_int_equal(error.reason, PENNON_REASON_LIMIT);
    pennon_expr_close(leaf);
}

TEST(the_json_form_is_fixed) {
    json_t *json,
        *expected =
            json_loads("{\"op\": \"<\", \"args\": [{\"op\": \"field\", \"value\": \"b\", \"args\": "
                       "[{\"op\": \"column\", \"value\": \"a\"}]}, {\"op\": \"cast\", \"value\": "
                       "\"date\", \"args\": [{\"op\": \"string\", \"value\": \"2024-03-01\"}]}]}",
                       0, NULL);
    pennon_expr *expr = parse("a.b < date '2024-03-01'");
    assert_ok(pn_expr_to_json(expr, &json, &error));
    assert_true(json_equal(json, expected));
    json_decref(json);
    json_decref(expected);
    pennon_expr_close(expr);
}

TEST(wrong_json_is_refused) {
    static const char *const cases[][2] = {
        {"[]", "not an object"},
        {"{\"op\": \"number\", \"value\": 1}", "a string \"value\""},
        {"{\"op\": \"number\", \"value\": \"1 OR true\"}", "not a number"},
        {"{\"op\": \"binary\", \"value\": \"0g\"}", "hexadecimal"},
        {"{\"op\": \"true\", \"negated\": true}", "must have just"},
        {"{\"op\": \"field\", \"value\": \"a\", \"args\": []}", "of one node"},
        {"{\"op\": \"not\", \"args\": []}", "takes 1 argument"},
        {"{\"op\": \"cast\", \"value\": \"int x\", \"args\": [{\"op\": \"null\"}]}", "the type"},
    };
    for (size_t i = 0; i < PN_COUNT(cases); i++) {
        json_t *json = json_loads(cases[i][0], 0, NULL);
        pennon_expr *expr;
        assert_fails(pn_expr_from_json(json, &expr, &error), PENNON_INVALID_ARGUMENT, cases[i][1]);
        json_decref(json);
    }
}

/* Takes the deepest filter of each shape through every pass. */
static void *run_deepest(void *unused) {
    static const char *const shapes[][2] = {{"((coalesce(", ", b)))"},
                                            {"(b = (", "))"},
                                            {"CASE WHEN ", " THEN b END"},
                                            {"(", " IS NOT FALSE)"}};
    const pn_field column = {.name = "b", .type.id = PN_BOOL};
    const pn_field schema = {.type = {.id = PN_STRUCT, .child_count = 1, .children = &column}};
    for (size_t shape = 0; shape < PN_COUNT(shapes); shape++) {
        pennon_expr *expr = NULL, *resolved;
        for (size_t depth = PN_MAX_EXPR_DEPTH; !expr; depth--) {
            pn_text sql = {0};
            for (size_t i = 0; i <= 2 * depth; i++)
                pn_text_add(&sql, i == depth ? "b" : shapes[shape][i > depth]);
            if (pennon_expr_parse(sql.data, &expr, &error) != PENNON_OK)
                assert_int_equal(error.reason, PENNON_REASON_LIMIT);
            pn_text_release(&sql);
        }
        pn_filter *filter;
        pn_evaluator *evaluator;
        pn_array values;
        uint8_t passed[1 + PN_SLACK];
        assert_ok(pn_expr_resolve(expr, &schema, &resolved, &error));
        assert_ok(pn_filter_bind(resolved, &schema, &filter, &error));
        assert_ok(pn_evaluator_create(filter, NULL, &evaluator, &error));
        assert_ok(pn_array_init(&values, &column.type, NULL, &error));
        assert_ok(pn_array_append_nulls(&values, 1, &error));
        assert_ok(pn_evaluator_run(evaluator, 0, (const pn_array *[]){&values}, 1, passed, &error));
        assert_int_equal(passed[0], shape == 3);
        pn_array_release(&values);
        pn_evaluator_close(evaluator);
        pn_filter_close(filter);
        pennon_expr_close(resolved);
        check_forms(expr, NULL);
    }
    return unused;
}

/* ASan puts a guard zone around every local variable, so its frames say nothing about ours. */
#if PN_HAS_ASAN
enum { STACK_SIZE = 8 << 20 };
#else
enum { STACK_SIZE = 1 << 20 };
#endif

TEST(the_deepest_filters_fit_a_stack_of_1_mb) {
    pthread_attr_t attributes;
    pthread_t thread;
    assert_int_equal(pthread_attr_init(&attributes), 0);
    assert_int_equal(pthread_attr_setstacksize(&attributes, STACK_SIZE), 0);
    assert_int_equal(pthread_create(&thread, &attributes, run_deepest, NULL), 0);
    assert_int_equal(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sql_is_printed_in_one_spelling),
        cmocka_unit_test(any_tree_survives_sql_and_json),
        cmocka_unit_test(every_prefix_of_a_filter_is_parsed_or_refused),
        cmocka_unit_test(literals_lose_nothing),
        cmocka_unit_test(wrong_calls_are_refused),
        cmocka_unit_test(a_chain_built_in_pairs_stays_shallow_and_sharing_is_bounded),
        cmocka_unit_test(the_json_form_is_fixed),
        cmocka_unit_test(wrong_json_is_refused),
        cmocka_unit_test(the_deepest_filters_fit_a_stack_of_1_mb),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
