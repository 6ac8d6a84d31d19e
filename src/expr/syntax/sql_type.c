/* The names of types in casts and typed literals. */
#include "expr/number.h"
#include "expr/syntax/lexer.h"

/* The first name of a type is the one that is printed. */
static const struct {
    const char *names[6];
    pn_sql_type type;
} TYPES[] = {
    {{"boolean", "bool"}, {PN_BOOL, 0, 0}},
    {{"tinyint"}, {PN_INT8, 0, 0}},
    {{"smallint", "int2"}, {PN_INT16, 0, 0}},
    {{"int", "integer", "int4"}, {PN_INT32, 0, 0}},
    {{"bigint", "int8"}, {PN_INT64, 0, 0}},
    {{"float", "real", "float4"}, {PN_FLOAT32, 0, 0}},
    {{"double", "float8"}, {PN_FLOAT64, 0, 0}},
    {{"decimal", "numeric"}, {PN_DECIMAL128, 38, 10}},
    {{"date"}, {PN_DATE32, 0, 0}},
    {{"timestamp", "datetime"}, {PN_TIMESTAMP, 0, 6}},
    {{"time"}, {PN_TIME64, 0, 9}},
    {{"duration"}, {PN_DURATION, 0, 6}},
    {{"string", "varchar", "text", "char"}, {PN_STRING, 0, 0}},
    {{"binary", "bytea", "varbinary", "blob"}, {PN_BINARY, 0, 0}},
};

enum { TO_UNSIGNED = PN_UINT8 - PN_INT8 };

static const pn_sql_type *find_type(pn_sql_token token) {
    for (size_t i = 0; i < PN_COUNT(TYPES); i++) {
        for (const char *const *name = TYPES[i].names; *name; name++) {
            if (pn_token_is(token, *name)) return &TYPES[i].type;
        }
    }
    return NULL;
}

static bool takes_unit(pn_type_id id) { return id == PN_TIMESTAMP || id == PN_DURATION; }

bool pn_lexer_at_typed_literal(const pn_lexer *lexer) {
    const pn_sql_type *type = find_type(lexer->token);
    pn_sql_token next = pn_token_after(lexer->token);
    if (!type) return pn_token_is(lexer->token, "timestamptz") && pn_token_is_text(next);
    if (pn_token_is(next, "(")) return type->id == PN_DECIMAL128 || takes_unit(type->id);
    return pn_token_is_text(next) || pn_token_is(next, "unsigned") ||
           pn_token_is(next, "precision") || pn_token_is(next, "with") ||
           pn_token_is(next, "without");
}

static pennon_status take_integer(pn_lexer *lexer, int32_t least, int32_t most, int32_t step,
                                  const char *what, int32_t *out) {
    pn_number number;
    if (pn_number_parse(lexer->token.text, &number) != PN_WHOLE_FORM ||
        !pn_wide_between(number.digits, least, most) || (int32_t)number.digits.low % step != 0)
        return pn_lexer_expected(lexer, what);
    (void)pn_lexer_next(lexer);
    *out = (int32_t)number.digits.low;
    return PENNON_OK;
}

static pennon_status take_decimal_size(pn_lexer *lexer, pn_sql_type *type) {
    if (!pn_lexer_take(lexer, "(")) return PENNON_OK;
    type->scale = 0;
    PN_TRY(take_integer(lexer, 1, PN_MAX_DIGITS, 1, "a precision from 1 to 76", &type->precision));
    if (pn_lexer_take(lexer, ","))
        PN_TRY(take_integer(lexer, 0, type->precision, 1, "a scale from 0 to the precision",
                            &type->scale));
    if (type->precision > PN_DIGITS_128) type->id = PN_DECIMAL256;
    return pn_lexer_expect(lexer, ")");
}

static pennon_status refuse_type(const pn_lexer *lexer) {
    static const char *const foreign[] = {"timestamptz", "interval", "array", "struct",
                                          "map",         "uuid",     "json",  "jsonb"};
    for (size_t i = 0; i < PN_COUNT(foreign); i++) {
        if (pn_token_is(lexer->token, foreign[i]))
            return pn_lexer_refuse(lexer, "this cast", "arrow_cast() takes more types");
    }
    return pn_lexer_expected(lexer, "a type (boolean, tinyint, smallint, int, bigint, float, "
                                    "double, decimal(p,s), date, timestamp, time, duration, "
                                    "string or binary)");
}

pennon_status pn_lexer_take_type(pn_lexer *lexer, pn_sql_type *out) {
    const pn_sql_type *type = find_type(lexer->token);
    if (!type) return refuse_type(lexer);
    (void)pn_lexer_next(lexer);
    *out = *type;
    if (pn_is_signed(out->id) && pn_lexer_take(lexer, "unsigned")) out->id += TO_UNSIGNED;
    if (out->id == PN_FLOAT64) (void)pn_lexer_take(lexer, "precision");
    if (out->id == PN_DECIMAL128) return take_decimal_size(lexer, out);
    if (pn_token_is(lexer->token, "(")) {
        if (!takes_unit(out->id))
            return pn_lexer_refuse(lexer, "a size of this type", "leave it out");
        (void)pn_lexer_next(lexer);
        PN_TRY(take_integer(lexer, 0, 9, 3, "a precision of 0, 3, 6 or 9", &out->scale));
        PN_TRY(pn_lexer_expect(lexer, ")"));
    }
    if (pn_token_is(lexer->token, "with"))
        return pn_lexer_refuse(lexer, "WITH TIME ZONE",
                               "use AT TIME ZONE, or put the offset in the text, as in "
                               "'2025-03-01T12:00:00+01:00'");
    if (!pn_lexer_take(lexer, "without")) return PENNON_OK;
    PN_TRY(pn_lexer_expect(lexer, "time"));
    return pn_lexer_expect(lexer, "zone");
}

pennon_status pn_sql_type_parse(const char *sql, pn_sql_type *out, pennon_error *error) {
    pn_lexer lexer = pn_lexer_start(sql, error);
    PN_TRY(pn_lexer_take_type(&lexer, out));
    if (lexer.token.kind == PN_TOKEN_END) return PENNON_OK;
    return pn_lexer_expected(&lexer, "the end of the type");
}

void pn_sql_type_print(pn_sql_type type, pn_text *out) {
    if (pn_is_decimal(type.id)) {
        pn_text_format(out, "decimal(%" PRId32 ",%" PRId32 ")", type.precision, type.scale);
        return;
    }
    pn_type_id named = pn_is_unsigned(type.id) ? type.id - TO_UNSIGNED : type.id;
    size_t i = 0;
    while (TYPES[i].type.id != named) i++;
    pn_text_add(out, TYPES[i].names[0]);
    if (pn_is_unsigned(type.id)) pn_text_add(out, " unsigned");
    if (takes_unit(type.id)) pn_text_format(out, "(%" PRId32 ")", type.scale);
}
