"""LanceDB, which has its own copy of Lance, takes a table of ours as its own."""

import lancedb

import pennon
from support.tables.indexed import points, rows_of


def test_lancedb_searches_extends_and_optimises_a_table(tmp_path):
    vectors = points(600, 1)
    ours = pennon.write(rows_of(vectors[:500]), tmp_path / "items.lance", stable_row_ids=True)
    ours = ours.create_index("id", "BTREE").create_index("v", "IVF_FLAT").delete("id = 3")

    theirs = lancedb.connect(tmp_path).open_table("items")
    assert theirs.to_arrow() == ours.scan().to_arrow()
    assert theirs.search(vectors[7]).limit(1).to_arrow()["id"].to_pylist() == [7]
    assert {index.name for index in theirs.list_indices()} == {"id_idx", "v_idx"}
    theirs.add(rows_of(vectors[500:550], 500))
    theirs.optimize()

    ours = ours.refresh().append(rows_of(vectors[550:], 550))
    assert sorted(ours.scan().to_arrow()["id"].to_pylist()) == [i for i in range(600) if i != 3]
    assert ours.nearest("v", vectors[520], 1).to_arrow()["id"].to_pylist() == [520]
