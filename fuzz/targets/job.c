/* The JSON of write jobs and of their parts. What parses must print a text that parses again. */
#include "harness/check.h"
#include "harness/mutate.h"

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    pn_buffer text = {0};
    mutate_json((pn_bytes){data, size}, &(dice){.seed = seed}, &text);
    if (text.size <= room) pn_copy(data, text.data, size = text.size);
    pn_buffer_release(&text);
    return size;
}

static void use_job(const pennon_write_job *job) {
    pennon_error error;
    struct ArrowSchema schema;
    if (succeeded(pennon_write_job_schema(job, &schema, &error), &error)) schema.release(&schema);
    char *json = NULL;
    if (!succeeded(pennon_write_job_to_json(job, &json, &error), &error)) return;
    pennon_write_job *again = NULL;
    /* It may have lost a secret that its catalog needs. */
    succeeded(pennon_write_job_from_json(json, strlen(json), &again, &error), &error);
    REQUIRE(again || strstr(json, "\"catalog\""));
    pennon_write_job_close(again);
    check_text(json);
}

static void use_part(const pennon_write_part *part) {
    pennon_error error;
    char *json = NULL;
    pennon_write_part *again = NULL;
    REQUIRE(pennon_write_part_to_json(part, &json, &error) == PENNON_OK);
    REQUIRE(pennon_write_part_from_json(json, strlen(json), &again, &error) == PENNON_OK);
    REQUIRE(pennon_write_part_rows(again) == pennon_write_part_rows(part));
    pennon_write_part_close(again);
    check_text(json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const char *text = (const char *)data;
    pennon_error error;
    pennon_write_job *job = NULL;
    pennon_write_part *part = NULL;
    if (succeeded(pennon_write_job_from_json(text, size, &job, &error), &error)) use_job(job);
    if (succeeded(pennon_write_part_from_json(text, size, &part, &error), &error)) use_part(part);
    pennon_write_job_close(job);
    pennon_write_part_close(part);
    return 0;
}
