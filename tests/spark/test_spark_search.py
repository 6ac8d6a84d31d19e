"""Nearest, text and hybrid search from SQL, PySpark and Java give the engine's own answer."""

import numpy as np
import pyarrow as pa
import pytest
from pyspark.sql import DataFrame

import pennon
from pennon.text import Match
from support.spark import configured, extended_session, pennon_class, scan_node

WORDS = ["red", "fox", "lazy", "dog", "river", "stone", "cloud", "maple"]
QUERY = [0.25, -1.0]
VECTOR = "array(0.25, -1)"


def rows_from(first, count):
    rng = np.random.default_rng(first)
    vectors = rng.standard_normal(2 * count).astype(np.float32)
    return {
        "id": np.arange(first, first + count, dtype=np.uint32),
        "title": [" ".join(rng.choice(WORDS, rng.integers(1, 6))) for _ in range(count)],
        "v": pa.FixedSizeListArray.from_arrays(vectors, 2),
    }


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    """The tag `indexed` has 600 rows with an index of their words. Later ones lack it."""
    path = tmp_path_factory.mktemp("search") / "docs.lance"
    table = pennon.write(rows_from(0, 600), path).create_index("title", "INVERTED")
    table.create_tag("indexed")
    table.append(rows_from(600, 400)).delete("id % 9 = 0")
    return str(path)


@pytest.fixture(scope="module")
def session(spark):
    return extended_session(spark)


def direct(path, kind, k=7, tag=None, text="red fox", **settings):
    table = pennon.open(path, tag=tag)
    if kind == "search":
        return table.search(text, k=k, **settings).to_arrow().to_pylist()
    words = text if kind == "hybrid" else None
    return table.nearest("v", QUERY, k, full_text_query=words, **settings).to_arrow().to_pylist()


def found(frame):
    return [row.asDict() for row in frame.collect()]


ARGUMENTS = {
    "nearest": f"'v', {VECTOR}",
    "search": "'red fox'",
    "hybrid": f"'v', {VECTOR}, 'red fox'",
}


@pytest.mark.on_executors
@pytest.mark.parametrize("kind", ARGUMENTS)
def test_a_function_returns_the_k_best_of_all_splits(session, path, kind):
    call = f"pennon_{kind}('{path}', {ARGUMENTS[kind]}"
    frame = session.sql(f"SELECT * FROM {call}, 7, splits => 4)")
    assert found(frame) == direct(path, kind) and len(found(frame)) == 7
    pinned = session.sql(f"SELECT * FROM {call}, tag => 'indexed', prefilter => 'id > 300')")
    assert found(pinned) == direct(path, kind, 10, "indexed", prefilter="id > 300")
    later = session.sql(f"SELECT count(*) FROM {call}, K => 7, splits => 4) h WHERE h.id > 500")
    assert later.first()[0] == sum(row["id"] > 500 for row in direct(path, kind))

    scan = scan_node(frame).scan()
    assert not scan.nativeScanPlan().isPresent()
    code = kind.replace("search", "text").upper() + "_SEARCH"
    assert scan.nativeScanFallbackReason().get().getCode() == code
    plan = scan.nativeScanPlan(2).get()
    assert (plan.getDescriptorVersion(), plan.getKind(), plan.getSearch()["k"]) == (2, kind, "7")
    segments = [split.hasIndexSegment() for split in plan.getSplits()]
    assert segments == [kind == "search", False]
    ours = pennon.Plan.from_json(plan.getPlanJson())
    result = ours.finish([ours.execute(split) for split in ours.splits]).to_arrow()
    assert result.select(frame.columns).to_pylist() == direct(path, kind)


def test_a_table_by_its_name(session, path):
    settings = {"": "org.pennon.spark.PennonCatalog", ".impl": "dir"}
    settings[".root"] = path.removesuffix("/docs.lance")
    expected = direct(path, "search", tag="indexed")

    def search(source):
        return session.sql(
            f"SELECT * FROM pennon_search({source}, text => 'red fox', k => 7, tag => 'indexed')"
        )

    with configured(session, {f"spark.sql.catalog.library{k}": v for k, v in settings.items()}):
        session.sql("CREATE TEMP VIEW foxes AS SELECT * FROM pennon_search('library.docs', 'fox')")
        assert found(session.table("foxes")) == direct(path, "search", 10, text="fox")
        assert found(search("'library.docs'")) == expected
        assert found(search("'docs', catalog => 'library'")) == expected
        session.sql("USE library")
        try:
            assert found(search("'docs'")) == expected
        finally:
            session.sql("USE spark_catalog")


def test_arguments_may_be_parameters_subqueries_and_times(session, path):
    text = "it's a fox -- ')"
    bound = session.sql("SELECT * FROM pennon_search(:t, :text, 7)", {"t": path, "text": text})
    assert found(bound) == direct(path, "search", text=text)
    session.read.format("pennon").load(path).createOrReplaceTempView("docs")
    like = "(SELECT v FROM docs WHERE id = 701)"
    alike = f"pennon_nearest('{path}', 'v', {like}, 1 + 1, as_of => current_timestamp())"
    ids = [row.id for row in session.sql(f"SELECT id FROM {alike} JOIN docs USING (id)").collect()]
    assert len(ids) == 2 and 701 in ids


@pytest.mark.parametrize("kind", ARGUMENTS)
def test_any_columns_of_the_result_can_be_chosen(session, path, kind):
    call = f"pennon_{kind}('{path}', {ARGUMENTS[kind]}, 7, splits => 2)"
    score = "_distance" if kind == "nearest" else "_score"
    rows = session.sql(f"SELECT {score}, title FROM {call}").collect()
    assert rows == [(row[score], row["title"]) for row in direct(path, kind)]
    assert session.sql(f"SELECT count(*) FROM {call}").collect() == [(7,)]


def test_fewer_rows_if_fewer_match(session, path):
    for call in (
        f"pennon_search('{path}', 'zebra')",
        f"pennon_hybrid('{path}', {ARGUMENTS['hybrid']}, splits => 3, prefilter => 'id > 5000')",
    ):
        assert session.sql(f"SELECT * FROM {call}").collect() == []


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("search()", "needs a table's name or location"),
        ("search({})", "one of text and text_json"),
        ("hybrid({}, 'v', array(1, 2), NULL)", "one of text and text_json"),
        ("search({}, 'a', 0)", "k must be a whole number from 1"),
        ("search({}, 'a', 3, 'title')", "argument 4 of pennon_search needs a name"),
        ("search({}, 'a', text => 'b')", "text of pennon_search is given twice"),
        ("search({}, 'a', nprobes => 3)", "no such settings as .nprobes"),
        ("search({}, 'a', colour => 'red')", "unknown option 'colour'"),
        ("search({}, array('a'))", "cannot be of the type array<string>"),
        ("nearest({}, 'v', '1,2')", "must be an array of numbers"),
        ("nearest({}, 'v', array(1, NULL))", "holds a null"),
        ("nearest({}, 'v', array(1))", "the query has 1 number"),
        ("nearest({}, 'v', array(r.id, 1))", "must be the same for all rows"),
    ],
)
def test_a_wrong_call_says_why(session, path, call, message):
    with pytest.raises(Exception, match=message):
        session.sql(f"SELECT * FROM range(2) r, LATERAL pennon_{call.format(repr(path))}")


def test_from_pyspark(spark, path):
    fuzzy = Match("rivar", fuzziness=1)
    common = {"k": 7, "prefilter": "id < 900"}
    for text in ("red fox", fuzzy):
        frame = pennon.spark.search(spark, path, text=text, splits=3, **common)
        assert found(frame) == direct(path, "search", text=text, **common)
    vector = {"vector_column": "v", "query": QUERY, "text_column": "title"}
    frame = pennon.spark.hybrid(spark, path, text=fuzzy, metric="dot", splits=3, **vector, **common)
    assert found(frame) == direct(path, "hybrid", text=fuzzy, metric="dot", **common)


def test_from_java(spark, path):
    jvm = spark._jsparkSession
    words = pennon_class(spark, "TextSearch").of("red fox", 7).textColumn("title")
    frame = pennon_class(spark).search(jvm, path, words.prefilter("id > 3"), {"splits": "3"})
    assert found(DataFrame(frame, spark)) == direct(path, "search", prefilter="id > 3")
    vector = spark.sparkContext._gateway.new_array(spark._jvm.double, 2)
    vector[0], vector[1] = QUERY
    nearest = pennon_class(spark, "NearestSearch").of("v", vector, 7)
    both = pennon_class(spark, "HybridSearch").ofJson(nearest, Match("red fox").to_json())
    frame = pennon_class(spark).hybrid(jvm, path, both.textColumn("title"))
    assert found(DataFrame(frame, spark)) == direct(path, "hybrid")
