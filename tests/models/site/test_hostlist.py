import pytest
from hypothesis import given
from hypothesis import strategies as st

from shadowatt.models.site.hostlist import NodeIndex, compress, expand


@pytest.mark.parametrize(
    ("hostlist", "names"),
    [
        ("c[08-10],login", "c08 c09 c10 login"),
        ("c[9-11,3]", "c9 c10 c11 c3"),
        ("r[1-2]n[1,3]-ib", "r1n1-ib r1n3-ib r2n1-ib r2n3-ib"),
        (" a1, a2 b[1, 2]\n", "a1 a2 b1 b2"),
        ("", ""),
    ],
)
def test_a_host_list_expands_in_the_order_written(hostlist, names):
    assert expand(hostlist) == names.split()


@pytest.mark.parametrize(
    ("hostlist", "message"),
    [
        ("c[1-3", "do not pair up"),
        ("c[3-1]", "rising range"),
        ("c[a-b]", "rising range"),
        ("c[1-99999999999]", "over the limit"),
        ("a[1-9999]b[1-9999]", "over the limit"),
    ],
)
def test_a_broken_or_endless_host_list_is_refused(hostlist, message):
    with pytest.raises(ValueError, match=message):
        expand(hostlist)


@given(st.lists(st.from_regex(r"[ab-]{0,2}[019]{0,3}", fullmatch=True).filter(bool)))
def test_compressed_names_expand_to_themselves(names):
    assert expand(compress(names)) == names


def test_consecutive_numbers_become_a_range():
    assert compress(["c08", "c09", "c10", "c12", "login"]) == "c[08-10,12],login"


@pytest.mark.parametrize(
    ("label", "host"),
    [
        ("c01", "c01"),
        ("C01.site.edu:9100", "c01"),
        ("n1", None),
        ("n1.west:9290", "n1.west"),
        ("gpu", "gpu.site.edu"),
        ("gpu.other.edu", None),
        ("10.0.0.2:9100", "10.0.0.2"),
        ("10.0.0.3", None),
        ("c011", None),
    ],
)
def test_a_label_names_the_one_host_that_it_can_mean(label, host):
    assert NodeIndex(["c01", "n1.east", "n1.west", "gpu.site.edu", "10.0.0.2"]).name_of(label) == host
