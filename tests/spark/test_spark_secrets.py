"""Spark shows no option that is a secret, although its own pattern misses some."""

import pytest

from support import ROOT
from support.spark import SERIES, configured, plan_text
from support.spark.pins import CATALOG, add_catalog

ITEMS = ROOT / "examples/items.lance"
SECRETS = {
    "storage.azure_storage_account_key": "hush",
    "storage.master_key": "hush",
    "storage.azure_storage_access_key": "hush",
    "storage.encryption_key": "hush",
    "storage.base_1.aws_sse_customer_key_base64": "hush",
    "storage.SAS_KEY": "hush",
    "storage.google_service_account_key": "hush",
    "storage.aws_secret_access_key": "hush",
    "storage.endpoint": "http://me:hush@127.0.0.1",
    "storage.msi_endpoint": "http://127.0.0.1/?sig=hush",
    "storage.region": "in-plain-sight",
}


def assert_hidden(text):
    assert "hush" not in text
    assert "in-plain-sight" in text


@pytest.fixture
def session(spark):
    """One that has not met the connector yet."""
    return spark.newSession()


def test_the_options_of_a_read_in_its_plans(session):
    settings = {"": CATALOG, ".impl": "dir", ".root": str(ITEMS.parent)}
    with configured(session, {f"spark.sql.catalog.c{key}": it for key, it in settings.items()}):
        frame = session.read.options(**SECRETS).table("c.items")
        assert_hidden(frame._jdf.queryExecution().toString())


def test_the_options_of_a_command_in_its_plans(session):
    options = ", ".join(f"'{key}' '{value}'" for key, value in SECRETS.items())
    command = session.sql(
        f"CREATE TEMPORARY VIEW v USING pennon OPTIONS (path '{ITEMS}', {options})"
    )
    assert_hidden(command._jdf.queryExecution().toString())


def test_the_options_of_a_write_in_the_plans_that_spark_keeps(session, tmp_path):
    store = session._jsparkSession.sharedState().statusStore()
    add_catalog(session, "written", impl="dir", root=tmp_path)
    frame = session.range(1)
    frame.write.format("pennon").options(**SECRETS).save(str(tmp_path / "t.lance"))
    frame.writeTo("written.t").options(**SECRETS).append()
    frame.writeTo("written.t").options(**SECRETS).replace()
    frame.write.options(**SECRETS).saveAsTable("written.u")
    session.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    runs = store.executionsList().takeRight(7)
    assert_hidden("".join(runs.apply(i).physicalPlanDescription() for i in range(runs.size())))


def test_the_settings_of_a_catalog(session):
    secrets = SECRETS | {"credential": "me:hush", "headers.x-api-key": "hush"}
    settings = {f"spark.sql.catalog.web.{key}": value for key, value in secrets.items()}
    session.read.format("pennon").load(str(ITEMS))
    with configured(session, settings):
        assert_hidden(str(session.sql("SET").collect()))
    # As the UI's page of settings does it.
    jvm, conf = session._jvm, session.sparkContext._jsc.sc().conf()
    pairs = jvm.PythonUtils.toScalaMap(settings).toSeq()
    assert_hidden(jvm.org.apache.spark.util.Utils.redact(conf, pairs).toString())


if SERIES >= (4, 0):

    def test_create_table_refuses_a_secret_that_its_plan_would_show(spark):
        def create(key, provider="pennon", location=ITEMS):
            options = f"'storage.{key}' 'hush', 'storage.access_key_id' 'in-plain-sight'"
            command = f"USING {provider} OPTIONS ({options}) LOCATION '{location}'"
            return spark.sql(f"CREATE TABLE {provider}_{key} (id bigint) {command}")

        with pytest.raises(Exception, match="would show the option storage.account_key"):
            create("account_key")
        with pytest.raises(Exception, match="would show the location's password"):
            create("sas_token", location="http://me:hush@127.0.0.1/items.lance")
        assert_hidden(plan_text(create("aws_secret_access_key")))
        create("account_key", provider="json")

    def test_so_does_a_table_of_a_catalog(session, tmp_path):
        add_catalog(session, "defined", impl="dir", root=tmp_path)
        for clause in ("OPTIONS", "TBLPROPERTIES"):
            secret = f"{clause} ('storage.account_key' = 'hush')"
            with pytest.raises(Exception, match="would show the option storage.account_key"):
                session.sql(f"CREATE OR REPLACE TABLE defined.t {secret} AS SELECT 1 AS id")
