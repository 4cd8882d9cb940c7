"""Which columns share a type."""

from kbl.learners.column_types import build_overlap_graph, infer_column_types


def test_disjoint_columns_share_a_type_through_a_third():
    types = infer_column_types({"father": {"al"}, "mother": {"bea"}, "child": {"al", "bea", "cy"}, "pet": {"rex"}})
    assert types == {"father": 0, "mother": 0, "child": 0, "pet": 1}


def test_small_counts_are_not_confused_with_integer_identifiers():
    columns = {"id": set(range(200)), "key": set(range(0, 200, 7)), "size": set(range(10)), "small": {0, 1, 2}}
    assert infer_column_types(columns) == {"id": 0, "key": 0, "size": 1, "small": 1}


def test_measurements_that_share_a_few_values_keep_separate_types():
    assert infer_column_types({"mass": {0.5, 1.5, 2.5}, "charge": {0.5, 0.7, 2.9}}) == {"mass": 0, "charge": 1}


def test_a_column_with_no_reliable_overlap_takes_the_type_of_a_superset():
    columns = {"even": {0, 2, 4}, "successor": set(range(100))}
    assert not build_overlap_graph(columns).edges["even", "successor"]["overlap"].is_reliable
    assert infer_column_types(columns) == {"even": 0, "successor": 0}
