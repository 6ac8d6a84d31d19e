"""Tasks that fail, run twice or are killed, and other writers: what a write commits and leaves."""

import os
import shutil
import signal
import time

import pytest
from pyspark.sql.functions import expr, udf

import pennon
from support import write_table
from support.remote.catalogs import CREDENTIAL, MockRest
from support.remote.writable_store import WritableStore
from support.spark import configured
from support.spark.pins import add_catalog
from support.spark.writes import data_files, save, stored, stored_ids

ROWS = 400_000  # enough for a task to have finished some files


def planned_write(spark, command):
    """The connector's BatchWrite for a command that Spark has planned, and will not run."""
    state = spark._jsparkSession.sessionState()
    skip = spark._jvm.org.apache.spark.sql.execution.CommandExecutionMode.SKIP()
    plan = state.executePlan(state.sqlParser().parsePlan(command), skip).optimizedPlan()
    return plan.write().get().toBatch()


def row_of(spark, number):
    return spark.range(number, number + 1)._jdf.queryExecution().executedPlan().executeCollect()[0]


def messages(spark, *items):
    kind = spark._jvm.org.apache.spark.sql.connector.write.WriterCommitMessage
    array = spark.sparkContext._gateway.new_array(kind, len(items))
    for i, item in enumerate(items):
        array[i] = item
    return array


@pytest.fixture
def path(spark, tmp_path):
    """A table that the view `target` shows."""
    write_table(tmp_path / "t.lance", {"id": [-2, -1]}, max_rows_per_file=1)
    spark.sql(
        f"CREATE OR REPLACE TEMP VIEW target USING pennon OPTIONS (path '{tmp_path}/t.lance')"
    )
    return tmp_path / "t.lance"


def test_a_job_that_fails_leaves_no_version_and_no_file(spark, path):
    files = data_files(path)
    # One task, since another might finish just as the job is given up.
    rows = spark.range(0, ROWS, 1, 1).where(f"isnull(assert_true(id < {ROWS - 1}, 'on purpose'))")
    with pytest.raises(Exception, match="on purpose"):
        save(rows, path, "overwrite", max_rows_per_file=50_000, tag="never")
    assert (stored(path).version, stored(path).tags.list(), data_files(path)) == (1, {}, files)


def attempt(spark, factory, number):
    writer = factory.createWriter(0, number)
    writer.write(row_of(spark, number))
    message = writer.commit()
    writer.close()
    return message


def test_of_two_finished_attempts_only_the_one_that_spark_takes_counts(spark, path):
    write = planned_write(spark, "INSERT INTO target VALUES (0)")
    factory = write.createBatchWriterFactory(None)
    attempts = [attempt(spark, factory, number) for number in (1, 2)]
    assert stored(path).version == 1
    pennon.open(path).append([{"id": 7}])
    write.commit(messages(spark, attempts[1]))
    write.abort(messages(spark, attempts[1]))  # as if something had failed after the commit
    assert stored_ids(path) == [-2, -1, 2, 7]


def test_a_commit_that_loses_deletes_its_files(spark, path):
    write = planned_write(spark, "INSERT INTO target VALUES (0)")
    pennon.write([{"id": 7}], path, mode="append")
    files = data_files(path)
    factory = write.createBatchWriterFactory(None)
    parts = messages(spark, attempt(spark, factory, 1))
    pennon.open(path, version=1).restore()
    with pytest.raises(Exception, match="PennonException"):
        write.commit(parts)
    write.abort(parts)
    assert (stored_ids(path), data_files(path)) == ([-2, -1], files)


def test_the_mode_ignore_yields_to_a_table_that_appears_meanwhile(spark, path):
    late = path.with_name("late.lance")

    @udf("long")
    def overtaken(number):
        shutil.copytree(path, late, dirs_exist_ok=True)
        return number

    save(spark.range(0, 1, 1, 1).select(overtaken("id").alias("id")), late, "ignore")
    assert (stored_ids(late), data_files(late)) == ([-2, -1], data_files(path))


def test_a_delete_of_rows_that_have_moved_deletes_no_others(spark, path):
    add_catalog(spark, "moved", impl="dir", root=path.parent)
    write = planned_write(spark, "DELETE FROM moved.t WHERE id % 2 = 0")
    finder = write.createBatchWriterFactory(None).createWriter(0, 0)
    finder.delete(None, row_of(spark, 0))
    pennon.open(path).update({"id": "id - 10"})
    with pytest.raises(Exception, match="start again"):
        write.commit(messages(spark, finder.commit()))
    assert stored_ids(path) == [-12, -11]


@pytest.mark.on_executors
def test_tasks_write_with_what_a_catalog_vends(spark, tmp_path):
    with WritableStore(tmp_path) as store, MockRest({}) as rest:
        rest.root, rest.needs_token = "s3://tables", True
        rest.vended = store.s3_options | {"aws_region": "eu-west-1"}
        settings = rest.options | {"credential": CREDENTIAL, "storage.allow_http": "true"}
        add_catalog(spark, "vending", impl="rest", **settings)
        spark.range(0, 8, 1, 8).writeTo("vending.t").create()
        assert rest.issued <= 3  # the driver, and each executor once
        spark.sql("DELETE FROM vending.t WHERE id % 2 = 0")
        assert stored_ids(store.bucket / "t") == [1, 3, 5, 7]
        spark.sql("DROP TABLE vending.t")
        assert rest.tables == {}


@pytest.mark.on_executors
def test_tasks_write_with_hadoops_settings_or_with_options(spark, tmp_path):
    with WritableStore(tmp_path) as store:
        keys = {"endpoint": store.url, "access.key": "id", "secret.key": "hush"}
        with configured(spark, {f"fs.s3a.{key}": value for key, value in keys.items()}):
            save(spark.range(2), "s3a://tables/t")
        save(spark.range(2, 4), "s3://tables/t", "append", **store.s3_options)
    assert stored_ids(tmp_path / "tables/t") == [0, 1, 2, 3]


if "PENNON_SPARK_MASTER" in os.environ:

    @pytest.mark.on_executors
    def test_an_executor_is_killed_in_the_middle_of_its_part(spark, path):
        marker, files = path.with_name("killed"), data_files(path)

        @udf("boolean")
        def survives(number, executor):
            if number == ROWS - 2 and not marker.exists():
                deadline = time.monotonic() + 60
                while len(os.listdir(path / "data")) < len(files) + 4:
                    assert time.monotonic() < deadline
                    time.sleep(0.05)
                marker.write_text(executor)
                os.kill(int(executor), signal.SIGKILL)
            return True

        executor = expr("java_method('java.lang.ProcessHandle', 'current')")
        rows = spark.range(0, ROWS - 1, 1, 1).union(spark.range(ROWS - 1, ROWS, 1, 1))
        rows = rows.withColumn("executor", executor).where(survives("id", "executor")).select("id")
        save(rows, path, "overwrite", max_rows_per_file=50_000)

        table = stored(path)
        assert marker.exists()
        assert (table.version, stored_ids(path)) == (2, list(range(ROWS)))
        committed = {file.path for part in table.get_fragments() for file in part.data_files()}
        assert data_files(path) - files > committed  # the killed attempt had finished some
