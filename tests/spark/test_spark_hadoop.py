"""Hadoop's fs.s3a.* settings, against a mock store that shows which key has signed."""

import base64
import shutil

import pytest

from support import ROOT
from support.remote.folder_store import buckets_in
from support.remote.issuers import Sts, aws_key, is_signed_right, key_id_of, secret_of
from support.remote.loopback import Server, refusing_url
from support.spark import configured
from support.spark.pins import CATALOG

ITEMS = ROOT / "examples/items.lance"
KEY = base64.b64encode(b"hush" * 8).decode()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    for bucket in "tables", "my.other":
        shutil.copytree(ITEMS, folder / bucket / ITEMS.name)
    return folder


@pytest.fixture
def store(root):
    with Server(buckets_in(root)) as server:
        yield server


def hadoop(prefix="fs.s3a.", **settings):
    return {prefix + name.replace("_", "."): value for name, value in settings.items()}


def key(key_id):
    return {"access_key": key_id, "secret_key": secret_of(key_id)}


def place(store):
    return {"endpoint": store.url.removeprefix("http://"), "connection_ssl_enabled": "false"}


def requests_to_read(spark, store, bucket="tables", **options):
    store.requests.clear()
    frame = spark.read.format("pennon").options(**options).load(f"s3a://{bucket}/items.lance")
    assert frame.select("id").limit(3).collect()
    return store.requests


def signers(requests):
    assert all(map(is_signed_right, requests))
    return {(key_id_of(r), r.headers["Authorization"].split("/")[2]) for r in requests}


@pytest.mark.on_executors
def test_they_apply_by_bucket_unless_an_option_is_given(spark, store):
    shared = hadoop(
        **place(store), **key("all"), endpoint_region="eu-west-1", path_style_access="true"
    )
    own = hadoop("fs.s3a.bucket.my.other.", **key("own"), endpoint_region="us-west-1")
    with configured(spark, shared | own):
        assert signers(requests_to_read(spark, store)) == {("all", "eu-west-1")}
        assert signers(requests_to_read(spark, store, "my.other")) == {("own", "us-west-1")}
        given = aws_key("given") | {"endpoint": store.url, "allow_http": "true"}
        assert signers(requests_to_read(spark, store, **given)) == {("given", "us-east-1")}


def test_a_catalog_lists_and_reads_with_them(spark, store):
    catalog = {"": CATALOG, ".impl": "dir", ".root": "s3a://tables"}
    settings = {f"spark.sql.catalog.on_s3{name}": value for name, value in catalog.items()}
    settings |= hadoop(endpoint=refusing_url(), **key("all"))
    with configured(spark, settings | hadoop("fs.s3a.bucket.tables.", endpoint=store.url)):
        assert [row.tableName for row in spark.sql("SHOW TABLES IN on_s3").collect()] == ["items"]
        frame = spark.table("on_s3.items").select("id").limit(3)
        assert frame.collect() and "hush" not in frame._jdf.queryExecution().toString()
    assert signers(store.requests) == {("all", "us-east-1")}


def test_providers_encryption_and_who_pays(spark, store):
    def headers(name, **settings):
        with configured(spark, hadoop(**place(store), **key("all"), **settings)):
            return {request.headers[name] for request in requests_to_read(spark, store)}

    def provider(name):
        return {"aws_credentials_provider": f"org.apache.hadoop.fs.s3a.{name}"}

    assert headers("Authorization", **provider("AnonymousAWSCredentialsProvider")) == {None}
    assert headers("x-amz-security-token", session_token="a") == {"a"}
    assert headers("x-amz-request-payer", requester_pays_enabled="true") == {"requester"}
    encryption = {"encryption_algorithm": "SSE-C", "encryption_key": KEY}
    assert KEY in headers("x-amz-server-side-encryption-customer-key", **encryption)
    with pytest.raises(Exception, match="server_side_encryption must be"):
        headers("Host", encryption_algorithm="CSE-KMS")
    with Sts() as sts:
        role = {"assumed_role_arn": "role", "assumed_role_sts_endpoint": sts.url}
        headers("Host", **provider("auth.AssumedRoleCredentialProvider"), **role)
    assert signers(store.requests) == {("role", "us-east-1")}
    assert signers(sts.requests) == {("all", "us-east-1")}
