"""Features of the items in ../items.lance, from two versions of that table."""

from datetime import timedelta

import pandas as pd
from feast import Entity, FeatureService, FeatureView, Field, RequestSource, ValueType
from feast.on_demand_feature_view import on_demand_feature_view
from feast.types import Array, Float32, Float64, String

from pennon.feast import LanceFormat, LanceSource

item = Entity(name="item", join_keys=["item_id"], value_type=ValueType.INT64)

prices = FeatureView(
    name="prices",
    entities=[item],
    ttl=timedelta(days=365),
    schema=[Field(name="category", dtype=String), Field(name="price", dtype=Float64)],
    source=LanceSource(
        name="candidate_items",
        table="items",
        table_format=LanceFormat(catalog="lake", tag="candidate"),
        timestamp_field="added",
        field_mapping={"id": "item_id"},
    ),
)

embeddings = FeatureView(
    name="embeddings",
    entities=[item],
    schema=[
        Field(name="title", dtype=String),
        Field(
            name="embedding", dtype=Array(Float32), vector_length=8, vector_search_metric="COSINE"
        ),
    ],
    source=LanceSource(
        name="items",
        uri="../items.lance",
        version=4,
        timestamp_field="added",
        field_mapping={"id": "item_id"},
    ),
)

basket = RequestSource(name="basket", schema=[Field(name="discount", dtype=Float64)])


@on_demand_feature_view(sources=[prices, basket], schema=[Field(name="to_pay", dtype=Float64)])
def checkout(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({"to_pay": rows["price"] * (1 - rows["discount"])})


ranking = FeatureService(name="ranking", features=[prices, embeddings, checkout])
