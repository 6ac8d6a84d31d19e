/* The parts of remote storage that need no server. */
#include <stdlib.h>

#include "base/wire/base64.h"
#include "check.h"
#include "runtime/cancel_scope.h"
#include "storage/cloud/access.h"
#include "storage/cloud/keyring.h"
#include "storage/http/url.h"
#include "storage/http/xml.h"
#include "storage/location.h"

static pennon_error error;

TEST(base64_goes_both_ways) {
    static const char *const encoded[] = {"", "/w==", "//4=", "//4+", "//4+YQ=="};
    const uint8_t bytes[] = {0xff, 0xfe, 0x3e, 'a'};
    pn_arena arena = {0};
    for (size_t size = 0; size < PN_COUNT(encoded); size++) {
        assert_string_equal(pn_base64_encode(&arena, (pn_bytes){bytes, size}, false),
                            encoded[size]);
        uint8_t back[8];
        size_t back_size = 9;
        assert_true(pn_base64_decode(encoded[size], back, &back_size));
        assert_true(pn_bytes_equal((pn_bytes){back, back_size}, (pn_bytes){bytes, size}));
    }
    assert_string_equal(pn_base64_encode(&arena, (pn_bytes){bytes, 4}, true), "__4-YQ");
    pn_arena_release(&arena);
}

TEST(a_name_below_a_uri_stays_a_name) {
    pn_arena arena = {0};
    const char *joined = NULL;
    assert_ok(pn_location_join(&arena, "s3://b/t", pn_bytes_of("a%2F?#"), &joined, &error));
    assert_string_equal(joined, "s3://b/t/a%252F%3F%23");
    assert_true(pn_url_same_origin("https://me@Host:1/a", "HTTPS://host:1?b"));
    assert_false(pn_url_same_origin("https://host/", "https://host@other/"));
    assert_false(pn_url_same_origin("https://host/", "http://host/"));
    pn_arena_release(&arena);
}

TEST(xml_is_decoded_and_every_cut_is_refused) {
    static const char text[] = "\xef\xbb\xbf<?xml version='1.0'?><!-- a --><a x=\"/>\">\n <b/>"
                               "<c y='1'> &lt;&amp;&#233;&#x8868; </c ></a>";
    pn_arena arena = {0};
    const pn_xml *root = NULL;
    assert_ok(pn_xml_parse(text, &arena, &root, &error));
    assert_string_equal(pn_xml_text(root, "b"), "");
    assert_string_equal(pn_xml_text(root, "c"), " <&é表 ");
    for (size_t size = 0; size < strlen(text); size++)
        assert_fails(pn_xml_parse(pn_arena_copy(&arena, text, size), &arena, &root, &error),
                     PENNON_STORAGE, "not the XML");
    static const char *const wrong[] = {"<a></b>",         "<a></ab>",   "<a>&#0;</a>",
                                        "<a>&#xd800;</a>", "<a>&b;</a>", "<a/><a/>"};
    for (size_t i = 0; i < PN_COUNT(wrong); i++)
        assert_fails(pn_xml_parse(wrong[i], &arena, &root, &error), PENNON_STORAGE, "not the XML");
    pn_arena_release(&arena);
}

typedef struct catalog {
    int fetches, releases;
    bool is_down;
} catalog;

static pennon_status fetch_key(void *user, pn_arena *arena, const pennon_option **options,
                               size_t *count, pennon_error *failure) {
    static const pennon_option fresh[] = {{"aws_access_key_id", "fresh"},
                                          {"expires_at_millis", "99999999999999"}};
    (void)arena;
    catalog *source = user;
    source->fetches++;
    *options = fresh;
    *count = PN_COUNT(fresh);
    return source->is_down ? pn_fail(failure, PENNON_STORAGE, "it is down") : PENNON_OK;
}

static void release_catalog(void *user) { ((catalog *)user)->releases++; }

static pn_settings *settings_for(pn_store *store, const char *location) {
    pn_access_scope *scope = NULL;
    pn_settings *settings = NULL;
    assert_ok(pn_access_settings(pn_store_access(store), location, &scope, &settings, &error));
    return settings;
}

static void assert_key(pn_store *store, const char *id) {
    pn_settings *settings = settings_for(store, "s3://bucket/t");
    assert_string_equal(settings->values[PN_SET_KEY_ID], id);
    assert_string_equal(settings->values[PN_SET_REGION], "given");
    assert_null(settings->values[PN_SET_TOKEN]);
    pn_settings_release(settings);
}

TEST(vended_keys_win_and_are_renewed_when_due) {
    const pennon_option given[] = {{"region", "given"}, {"access_key_id", "own"}, {"token", "own"}};
    const pennon_option vended[] = {{"aws_access_key_id", "first"},
                                    {"expires_at_millis", "99999999999999"},
                                    {"a later option", "x"}};
    catalog source = {.is_down = true};
    pn_store *store = NULL;
    assert_int_equal(setenv("AWS_REGION", "ambient", 1), 0);
    assert_ok(pn_store_create(NULL, given, PN_COUNT(given), &store, &error));
    assert_ok(pn_store_vend(store, vended, PN_COUNT(vended),
                            (pn_vendor){fetch_key, release_catalog, &source}, &error));
    assert_key(store, "first");
    assert_key(store, "first");
    assert_int_equal(source.fetches, 0);

    pn_access *access = pn_store_access(store);
    pn_access_scope *scope = access->scopes;
    pn_lease *lease = &scope->settings;
    lease->renew_ms = 1; /* a key that is due, but has not expired, outlasts a failure */
    assert_key(store, "first");
    lease->current->expires_ms = 1;
    pn_settings *none = NULL;
    assert_fails(pn_access_settings(access, "s3://bucket/t", &scope, &none, &error), PENNON_STORAGE,
                 "is down");
    source.is_down = false;
    assert_key(store, "fresh");
    assert_int_equal(source.fetches, 3);
    pn_store_close(store);
    assert_int_equal(source.releases, 1);
}

TEST(a_token_is_for_the_tables_own_cloud) {
    const pennon_option given[] = {{"token", "amazon's"}, {"allow_http", "true"}};
    pn_store *store = NULL;
    assert_ok(pn_store_create(NULL, given, PN_COUNT(given), &store, &error));
    assert_ok(pn_store_check(store, "s3://bucket/t.lance", &error));
    static const char *const locations[] = {"https://h/t", "s3://b/t", "gs://b/t", "az://b/t"};
    for (pn_cloud cloud = PN_WEB; cloud < PN_CLOUD_COUNT; cloud++) {
        pn_settings *settings = settings_for(store, locations[cloud]);
        const char *token = settings->values[PN_SET_TOKEN];
        assert_int_equal(token && strcmp(token, "amazon's") == 0, cloud == PN_S3);
        assert_true(settings->policy.allow_http);
        pn_settings_release(settings);
    }
    pn_store_close(store);
}

TEST(durations_are_read_as_lance_reads_them) {
    static const struct {
        const char *text;
        uint64_t ms;
    } known[] = {{"30", 30000},   {"1.5s", 1500},         {"1m 30s", 90000}, {"2h3min", 7380000},
                 {"500 ms", 500}, {"1day 1ms", 86400001}, {"10us", 1},       {"0s", 0}};
    const pn_known_option *timeout = pn_option_find(PN_S3, "timeout", NULL);
    for (size_t i = 0; i < PN_COUNT(known); i++) {
        assert_ok(pn_option_check(timeout, known[i].text, &error));
        assert_int_equal(pn_value_ms(known[i].text), known[i].ms);
    }
    static const char *const wrong[] = {"s",      "-1s",         "1m 30",
                                        "1.2.3s", "1 fortnight", "99999999999w"};
    for (size_t i = 0; i < PN_COUNT(wrong); i++)
        assert_fails(pn_option_check(timeout, wrong[i], &error), PENNON_INVALID_ARGUMENT, "a time");
}

TEST(dates_are_read_in_both_spellings) {
    static const char *const same[] = {"2026-03-01T12:00:00Z", "2026-03-01T14:30:00.000999+02:30",
                                       "2026-03-01T11:00:00-0100", "Sun, 01 Mar 2026 12:00:00 GMT"};
    int64_t ms = 0;
    for (size_t i = 0; i < PN_COUNT(same); i++) {
        assert_true(pn_date_parse(same[i], &ms));
        assert_int_equal(ms, 1772366400000);
    }
    assert_true(pn_date_parse("1970-01-01T00:00:01.25Z", &ms) && ms == 1250);
    assert_false(pn_date_parse("Sun, 01 Mrz 2026 12:00:00 GMT", &ms) || pn_date_parse(NULL, &ms));
}

static void assert_value(pn_store *store, const char *location, pn_setting setting,
                         const char *expected) {
    pn_settings *settings = settings_for(store, location);
    assert_string_equal(settings->values[setting] ? settings->values[setting] : "", expected);
    pn_settings_release(settings);
}

TEST(the_narrowest_scope_and_the_fullest_name_win) {
    const pennon_option given[] = {{"aws_region", "all"},          {"region", "bare"},
                                   {"aws_default_region", "weak"}, {"bucket.a.b.region", "bucket"},
                                   {"base_1.region", "base"},      {"base_12.region", ""}};
    pn_store *store = NULL;
    assert_ok(pn_store_create(NULL, given, PN_COUNT(given), &store, &error));
    assert_ok(pn_store_check(store, "s3://a/x/table", &error));
    assert_ok(pn_store_name_base(store, 1, "s3://a/x", &error));
    assert_ok(pn_store_name_base(store, 12, "s3://a.b/x", &error));
    assert_value(store, "s3://a/x/table/data/f", PN_SET_REGION, "all");
    assert_value(store, "s3://a/x/f", PN_SET_REGION, "base");
    assert_value(store, "s3://a/xy/f", PN_SET_REGION, "all");
    assert_value(store, "s3a://a.b/f", PN_SET_REGION, "bucket");
    assert_value(store, "s3://a.b/x/f", PN_SET_REGION, "");
    pn_store_close(store);
}

TEST(a_context_keeps_its_latest_grants) {
    pennon_context *context = NULL;
    assert_ok(pennon_context_create(NULL, &context, &error));
    pn_grant *used = pn_grant_find(context, "used"), *idle = pn_grant_find(context, "idle");
    for (char name[2] = "!"; name[0] < 'z'; name[0]++) {
        pn_grant_release(pn_grant_find(context, name));
        pn_grant *again = pn_grant_find(context, "used");
        assert_ptr_equal(again, used);
        pn_grant_release(again);
    }
    assert_int_equal(idle->refs, 1);
    pn_grant_release(idle);
    pn_grant_release(used);
    pennon_context_close(context);
}

TEST(a_cancelled_pause_ends) {
    atomic_bool cancelled = true;
    const pn_cancel_scope cancel_scope = {.cancelled = &cancelled};
    pn_cancel_scope_swap(&cancel_scope);
    assert_fails(pn_sleep(UINT64_MAX, &error), PENNON_CANCELLED, "cancelled");
    pn_cancel_scope_swap(NULL);
}

int main(void) {
    if (clearenv() != 0 || setenv("HOME", "/nonexistent", 1) != 0) return 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_goes_both_ways),
        cmocka_unit_test(a_name_below_a_uri_stays_a_name),
        cmocka_unit_test(xml_is_decoded_and_every_cut_is_refused),
        cmocka_unit_test(vended_keys_win_and_are_renewed_when_due),
        cmocka_unit_test(a_token_is_for_the_tables_own_cloud),
        cmocka_unit_test(durations_are_read_as_lance_reads_them),
        cmocka_unit_test(dates_are_read_in_both_spellings),
        cmocka_unit_test(the_narrowest_scope_and_the_fullest_name_win),
        cmocka_unit_test(a_context_keeps_its_latest_grants),
        cmocka_unit_test(a_cancelled_pause_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
