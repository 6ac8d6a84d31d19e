"""The example repository, driven by the feast command in an environment without PySpark."""

import os
import shutil
import sys

import pytest
from feast import FeatureStore
from projects import SPARK_CONF, path_without_spark, run_in

import pennon
from pennon.feast._spark_session import session_for
from support import ROOT
from support.manual import run_examples

CHECK = ("python", "-m", "pennon.feast", "check")


@pytest.fixture
def repository(tmp_path):
    ignored = shutil.ignore_patterns("registry.db", "online.db")
    return (
        shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=ignored) / "feature_repo"
    )


def edit(repository, old, new):
    path = repository / "features.py"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_the_manual_and_then_a_change_of_the_example(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    session_for(SPARK_CONF)
    monkeypatch.setenv("PYTHONPATH", path_without_spark())
    names = run_examples("docs/feast.md", tmp_path)
    written = run_examples("docs/feast-writing.md", tmp_path)
    printed = "".join(capfd.readouterr())
    assert "prices from lake.items at version 2 (tag 'candidate'), on the native engine" in printed
    assert "The definitions, the registry and the tables agree." in printed

    items = pennon.open(ROOT / "examples/items.lance", tag="candidate").scan().to_pandas()
    items = items.set_index("id")
    assert names["training"]["price"].tolist() == items["price"][[7, 3]].tolist()
    assert names["mixed"]["category"].tolist() == items["category"][[7, 3]].tolist()
    saved = written["saved"].dropna().set_index("item_id")["price"]
    assert saved.to_dict() == items.query("category == 'docs' and price <= 45")["price"].to_dict()
    assert names["gross"].tolist() == (names["training"]["price"] * 1.2).tolist()
    assert (len(names["by_words"]), len(names["by_both"])) == (5, 5)
    assert (len(names["hits"]), names["columns"]["embedding"]) == (5, "array<float>")

    repository = tmp_path / "examples/feature_repo"
    deleted = int(items["price"].idxmax())  # by version 4, to which the embeddings are pinned
    online = FeatureStore(str(repository)).get_online_features(
        ["prices:price", "embeddings:title", "checkout:to_pay"],
        [{"item_id": deleted, "discount": 0.5}],
    )
    price = items["price"].max()
    assert online.to_df().loc[0, ["price", "title", "to_pay"]].tolist() == [price, None, price / 2]

    edit(repository, "version=4", "version=2")
    edit(repository, '"COSINE"', '"L2"')
    plan = run_in(repository, "feast", "plan")
    assert plan.index('\\"version\\": 4') < plan.index('\\"version\\": 2')
    findings = run_in(repository.parent, *CHECK, "feature_repo", status=1)
    assert "at version 2 in the definition, but ../items.lance at version 4 in" in findings
    assert "is L2 in the definition, but COSINE in the registry" in findings

    run_in(repository, "feast", "apply")
    view = FeatureStore(str(repository)).get_feature_view("embeddings")
    assert (view.batch_source.version, view.features[1].vector_search_metric) == (2, "L2")


def test_apply_refuses_a_view_that_the_pinned_version_does_not_fit(repository):
    edit(repository, "vector_length=8", "vector_length=160")
    edit(
        repository,
        '"added",\n        field_mapping={"id": "item_id"},\n    ),\n)\n\nb',
        '"added"))\nb',
    )
    printed = run_in(repository, "feast", "apply", status=1)
    assert "at version 4 does not fit the feature view 'embeddings'" in printed
    assert "length 8, but is declared with 160" in printed
    assert "'item_id' is missing" in printed
    assert FeatureStore(str(repository)).list_feature_views() == []
