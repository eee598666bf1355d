from support.readers import mentions, refused, timed

GAPPY = timed("time,n1,n2,n3", "1,10,100", "2,,200", "3,-1,300", "4,40,400")


def test_a_few_rows_with_a_gap_are_set_aside(files):
    assert files.meter(timed("time,n1,n2", "1,1", "2,", "3,3", "4,4", "5,5")) == {
        0: 2,
        600: 6,
        900: 8,
        1200: 10,
    }
    assert mentions(files.findings.warnings, "1 record set aside", "line 3")


def test_losing_over_a_fifth_of_the_rows_needs_a_choice(files):
    with refused("50% of the rows", "'n2' (50%)", "--power-missing drop", "fill", "exclude-columns"):
        files.meter(GAPPY)


def test_drop_loses_the_rows(files):
    assert files.meter(GAPPY, power_missing="drop") == {0: 111, 900: 444}


def test_fill_keeps_a_columns_last_value(files):
    assert list(files.meter(GAPPY, power_missing="fill").values()) == [111, 212, 313, 444]
    assert mentions(files.findings.notes, "filled 2 missing values")


def test_exclude_columns_loses_the_nodes_and_names_them(files):
    assert list(files.meter(GAPPY, power_missing="exclude-columns").values()) == [101, 202, 303, 404]
    assert mentions(files.findings.warnings, "1 of 3 columns", "'n2'")


def test_where_most_nodes_have_a_gap_only_the_worst_are_excluded(files):
    rows = ["1,,100", ",10,100", *["1,10,"] * 4, *["1,10,100"] * 4]
    readings = files.meter(timed("time,n1,n2,n3", *rows), power_missing="exclude-columns")
    assert list(readings.values()) == [11] * 8


def test_a_node_that_never_answered_cannot_be_filled(files):
    text = timed("time,n1,n2", "1,", "2,")
    with refused("'n2' (100%)"):
        files.meter(text, power_missing="drop")
    assert files.meter(text, power_missing="fill") == {0: 1, 300: 2}
    assert mentions(files.findings.warnings, "left out", "'n2'")


def test_a_counters_gap_is_filled_by_interpolation(files):
    text = timed("time,a (J),b (J)", "0,0", "300,", "600,6000")
    assert files.meter(text, power_kind="counter", power_missing="fill") == {0: None, 300: 11, 600: 11}
