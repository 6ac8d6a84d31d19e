"""Spark generates embeddings under Comet, Feast trains and serves on them, and a tag promotes them.

LAKE is the root of the catalog, such as s3://bucket/lake, and COMET_JAR is the path of Comet's jar.
docs/pipeline.md walks through the steps.
"""

import os
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, ValueType
from feast.types import Array, Float32, String
from pyspark.sql import SparkSession

import pennon
import pennon.feast
import pennon.spark

ITEMS = 1000
DIMENSIONS = 16
ENGINES = ("native", "spark")


def start_spark(lake: str, comet: str) -> SparkSession:
    settings = {
        "spark.driver.extraClassPath": comet,
        "spark.executor.extraClassPath": comet,
        "spark.plugins": "org.apache.spark.CometPlugin",
        "spark.shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
        "spark.memory.offHeap.enabled": "true",
        "spark.memory.offHeap.size": "1g",
        "spark.jars": ",".join(pennon.spark.jars(comet=True)),
        "spark.comet.scan.lanceNative.enabled": "true",
        "spark.sql.catalog.lake": "org.pennon.spark.PennonCatalog",
        "spark.sql.catalog.lake.impl": "dir",
        "spark.sql.catalog.lake.root": lake,
        "spark.sql.shuffle.partitions": "2",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


def make_items(spark: SparkSession) -> None:
    """Stands for the data that you have."""
    spark.sql("CREATE NAMESPACE IF NOT EXISTS lake.shop")
    spark.sql(f"""
        CREATE TABLE IF NOT EXISTS lake.shop.items AS
        SELECT id AS item_id, concat('item ', id) AS title FROM range({ITEMS})
    """)


def publish_candidate(spark: SparkSession) -> None:
    """Sines stand for your model: items with close ids get close vectors."""
    waves = ", ".join(f"float(sin(item_id * {(i + 1) / 400}D + {i}))" for i in range(DIMENSIONS))
    embeddings = spark.table("lake.shop.items").selectExpr(
        "item_id", "title", f"array({waves}) AS embedding", "current_timestamp() AS generated_at"
    )
    embeddings.explain()
    (
        embeddings.writeTo("lake.shop.embeddings")
        .option("embedding.arrow.fixed-size-list.size", DIMENSIONS)
        .option("tag", "candidate")
        .createOrReplace()
    )


def index_candidate(catalog: pennon.Catalog) -> pennon.Dataset:
    """An index is a new version, so the tag moves on to that."""
    table = pennon.open(catalog=catalog, namespace="shop", table="embeddings", tag="candidate")
    table = table.create_index("embedding", "IVF_FLAT", metric="cosine", num_partitions=4)
    table = table.create_index("item_id", "BTREE")
    table.create_tag("candidate", replace=True)
    return table


def register_views() -> FeatureStore:
    """One view of the candidate for each engine. A real project needs only one of them."""
    item = Entity(name="item", join_keys=["item_id"], value_type=ValueType.INT64)
    source = pennon.feast.LanceSource(
        catalog="lake",
        namespace="shop",
        table="embeddings",
        tag="candidate",
        timestamp_field="generated_at",
    )
    vector = Field(
        name="embedding",
        dtype=Array(Float32),
        vector_index=True,
        vector_length=DIMENSIONS,
        vector_search_metric="COSINE",
    )
    views = [
        FeatureView(
            name=f"on_{engine}",
            entities=[item],
            schema=[Field(name="title", dtype=String), vector],
            source=source,
            tags={"pennon.engine": engine},
        )
        for engine in ENGINES
    ]
    store = FeatureStore(str(Path(__file__).parent))
    store.apply([item, *views])
    return store


def build_training_sets(store: FeatureStore) -> None:
    clicks = pd.DataFrame({"item_id": [7, 300, 7, 999], "event_timestamp": datetime.now(UTC)})
    native, on_spark = (
        store.get_historical_features(clicks, [f"on_{engine}:title", f"on_{engine}:embedding"])
        for engine in ENGINES
    )
    rows = native.to_arrow()
    if not rows.equals(on_spark.to_arrow()):
        raise SystemExit("the engines disagree")
    print("training set:", rows["title"].to_pylist())


def serve(store: FeatureStore, since: datetime) -> None:
    store.materialize(since, datetime.now(UTC), ["on_native"])
    online = store.get_online_features(["on_native:embedding"], [{"item_id": 300}]).to_dict()
    hits = pennon.feast.nearest(store, "on_native", online["embedding"][0], k=3).to_df()
    print("nearest to item 300:", sorted(hits["item_id"]))


def promote(candidate: pennon.Dataset) -> None:
    candidate.create_tag("production", replace=True)
    candidate.delete_tag("candidate")
    print("production is version", candidate.version)


def main() -> None:
    lake, began = os.environ["LAKE"], datetime.now(UTC)
    with start_spark(lake, os.environ["COMET_JAR"]) as spark:
        make_items(spark)
        publish_candidate(spark)
        candidate = index_candidate(pennon.Catalog("dir", root=lake))
        store = register_views()
        build_training_sets(store)
        serve(store, began)
        promote(candidate)


if __name__ == "__main__":
    main()
