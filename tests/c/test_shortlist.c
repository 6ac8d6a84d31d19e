/* A shortlist has every vector within the bound, at any scale, and few others. */
#include <math.h>

#include "check.h"
#include "vector/shortlist.h"

enum { ROWS = 41, QUERIES = 21, MOST_PARTS = 130 };

static pennon_error error;

/* Parts lie within `spread` of `centre`. */
typedef struct cloud {
    double centre, spread;
} cloud;

typedef struct trial {
    uint64_t seed;
    pn_metric metric;
    pn_element element;
    size_t dimension;
    uint8_t vectors[ROWS * MOST_PARTS * 8 + PN_SLACK];
    pn_query_vector queries[QUERIES];
    size_t listed, within;
} trial;

static double random_in(trial *t, cloud from) {
    return from.centre + from.spread * ((double)(next_random(&t->seed) >> 11) * 0x1p-52 - 1);
}

/* The narrow types take any bits, infinities and NaN among them. */
static void fill_vectors(trial *t, cloud from) {
    const size_t width = pn_element_width(t->element);
    for (size_t i = 0; i < ROWS * t->dimension; i++) {
        const double wide = random_in(t, from);
        const float narrow = (float)wide;
        const uint64_t bits = next_random(&t->seed) & (i % 200 ? ~(uint64_t)0x4000 : UINT64_MAX);
        memcpy(t->vectors + i * width,
               width == 8   ? (const void *)&wide
               : width == 4 ? (const void *)&narrow
                            : (const void *)&bits,
               width);
    }
}

/* Some are one of the vectors, and one is zero. */
static void prepare_queries(trial *t, pn_arena *arena, pn_isa isa, cloud from) {
    const bool is_narrow = pn_element_width(t->element) < 4;
    for (size_t q = 0; q < QUERIES; q++) {
        double numbers[MOST_PARTS];
        for (size_t i = 0; i < t->dimension; i++) {
            const double stored = pn_element_at(t->element, t->vectors, q * t->dimension + i);
            numbers[i] = q % 3 == 0 && isfinite(stored)
                             ? stored
                             : random_in(t, is_narrow ? (cloud){0, 2} : from);
            if (q == 1 && from.centre == 0) numbers[i] = 0;
        }
        assert_ok(pn_query_prepare(arena, isa, t->metric, t->element, numbers, t->dimension,
                                   &t->queries[q], &error));
    }
}

/* Each query's bound is exactly the distance of one of the vectors. */
static void check_panel(trial *t, pn_shortlist *list, const pn_panels *panels, size_t first,
                        size_t row) {
    const size_t count = pn_min(QUERIES - first, PN_PANEL_QUERIES);
    float distances[PN_PANEL_QUERIES][ROWS], bounds[PN_PANEL_QUERIES];
    for (size_t q = 0; q < count; q++) {
        pn_query_distances(&t->queries[first + q], t->vectors, ROWS, distances[q]);
        bounds[q] = isnan(distances[q][row]) ? INFINITY : distances[q][row];
    }
    pn_shortlist_run(list, panels, first, bounds);
    for (size_t q = 0; q < count; q++) {
        size_t next = 0;
        for (size_t v = 0; v < ROWS; v++) {
            const bool is_listed = next < list->listed_count[q] && list->listed[q][next] == v;
            if (distances[q][v] <= bounds[q]) assert_true(is_listed);
            next += is_listed;
            t->within += !(distances[q][v] > bounds[q]);
        }
        assert_int_equal(next, list->listed_count[q]);
        t->listed += next;
    }
}

static void check(trial *t, cloud vectors, cloud queries) {
    fill_vectors(t, vectors);
    for (int isa = PN_ISA_SCALAR; isa <= (int)pn_cpu_isa(); isa++) {
        pn_arena arena = {0};
        pn_panels panels;
        pn_shortlist list = {0};
        prepare_queries(t, &arena, (pn_isa)isa, queries);
        assert_true(pn_panels_suit(t->queries, QUERIES));
        assert_ok(pn_panels_init(&panels, &arena, (pn_isa)isa, t->queries, QUERIES, &error));
        assert_ok(pn_shortlist_load(&list, &panels, t->vectors, ROWS, &error));
        for (size_t row = 0; row < ROWS; row += 9) {
            for (size_t first = 0; first < QUERIES; first += PN_PANEL_QUERIES)
                check_panel(t, &list, &panels, first, row);
        }
        pn_buffer_release(&list.scratch);
        pn_arena_release(&arena);
    }
}

static const size_t dimensions[] = {1, 3, 17, MOST_PARTS};

TEST(no_vector_within_the_bound_is_left_out) {
    static const cloud clouds[] = {{0, 1},     {1000, 0.001}, {1, 1e-7}, {0, 1e-22}, {0, 1e-42},
                                   {0, 1e-15}, {0, 1e14},     {0, 1e19}, {0, 3e38},  {5, 0}};
    static trial t = {.seed = 1};
    for (t.metric = 0; t.metric <= PN_DOT; t.metric++) {
        for (t.element = 0; t.element <= PN_ELEMENT_UINT8; t.element++) {
            const size_t count = pn_element_width(t.element) < 4 ? 2 : PN_COUNT(clouds);
            for (size_t i = 0; i < count * count; i++) {
                t.dimension = dimensions[next_random(&t.seed) % (PN_COUNT(dimensions) - 1)];
                check(&t, clouds[i / count], clouds[i % count]);
            }
            t.dimension = MOST_PARTS;
            for (size_t i = 0; i < 3; i++) check(&t, clouds[i], clouds[i]);
        }
    }
}

TEST(few_beyond_the_bound_are_listed) {
    static trial t = {.seed = 2, .element = PN_ELEMENT_FLOAT32, .dimension = MOST_PARTS};
    for (t.metric = 0; t.metric <= PN_DOT; t.metric++) {
        const cloud all = {t.metric == PN_L2 ? 1000 : 0, 1};
        t.listed = t.within = 0;
        check(&t, all, all);
        assert_in_range(t.listed, t.within, t.within + t.within / 50);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_vector_within_the_bound_is_left_out),
        cmocka_unit_test(few_beyond_the_bound_are_listed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
