/* The parts of remote storage that need no server. */
#include <stdlib.h>

#include "base/wire/base64.h"
#include "check.h"
#include "runtime/cancel_scope.h"
#include "storage/cloud/access.h"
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

static void assert_key(pn_access *access, const char *id) {
    pn_settings *settings = NULL;
    assert_ok(pn_access_settings(access, PN_S3, &settings, &error));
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
    pn_access *access = pn_store_access(store);
    pn_lease *lease = &access->settings[PN_S3];
    assert_key(access, "first");
    assert_key(access, "first");
    assert_int_equal(source.fetches, 0);

    lease->renew_ms = 1; /* a key that is due, but has not expired, outlasts a failure */
    assert_key(access, "first");
    lease->current->expires_ms = 1;
    pn_settings *none = NULL;
    assert_fails(pn_access_settings(access, PN_S3, &none, &error), PENNON_STORAGE, "is down");
    source.is_down = false;
    assert_key(access, "fresh");
    assert_int_equal(source.fetches, 3);
    pn_store_close(store);
    assert_int_equal(source.releases, 1);
}

TEST(a_token_is_for_the_tables_own_cloud) {
    const pennon_option given[] = {{"token", "amazon's"}, {"allow_http", "true"}};
    pn_store *store = NULL;
    assert_ok(pn_store_create(NULL, given, PN_COUNT(given), &store, &error));
    assert_ok(pn_store_check(store, "s3://bucket/t.lance", &error));
    for (pn_cloud cloud = PN_WEB; cloud < PN_CLOUD_COUNT; cloud++) {
        pn_settings *settings = NULL;
        assert_ok(pn_access_settings(pn_store_access(store), cloud, &settings, &error));
        const char *token = settings->values[PN_SET_TOKEN];
        assert_int_equal(token && strcmp(token, "amazon's") == 0, cloud == PN_S3);
        assert_true(settings->policy.allow_http);
        pn_settings_release(settings);
    }
    pn_store_close(store);
}

TEST(a_cancelled_pause_ends) {
    atomic_bool cancelled = true;
    const pn_cancel_scope cancel_scope = {.cancelled = &cancelled};
    pn_cancel_scope_swap(&cancel_scope);
    assert_fails(pn_sleep(UINT64_MAX, &error), PENNON_CANCELLED, "cancelled");
    pn_cancel_scope_swap(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(base64_goes_both_ways),
        cmocka_unit_test(a_name_below_a_uri_stays_a_name),
        cmocka_unit_test(xml_is_decoded_and_every_cut_is_refused),
        cmocka_unit_test(vended_keys_win_and_are_renewed_when_due),
        cmocka_unit_test(a_token_is_for_the_tables_own_cloud),
        cmocka_unit_test(a_cancelled_pause_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
