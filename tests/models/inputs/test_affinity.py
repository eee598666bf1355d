import pytest

from shadowatt.models.inputs.affinity import infer_class


def profile(operator, *values, key="joulie.io/power-profile"):
    return {"key": key, "operator": operator, "values": list(values)}


def required(*terms):
    selector = {"nodeSelectorTerms": [{"matchExpressions": list(term)} for term in terms]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": selector}}


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ([[profile("In", "performance")]], "performance"),
        ([[profile("In", "draining-performance")]], "performance"),
        ([[profile("In", "eco")]], "eco"),
        ([[profile("In", "eco", "performance")]], "general"),
        ([[profile("In", "turbo")]], "general"),
        ([[profile("NotIn", "eco")]], "performance"),
        ([[profile("NotIn", "performance")]], "eco"),
        ([[profile("Exists")]], "general"),
        ([[profile("DoesNotExist")]], "general"),
        ([[profile("In", "eco"), profile("In", "performance")]], "performance"),
        ([[profile("In", "eco", "performance"), profile("NotIn", "eco")]], "performance"),
        ([[profile("In", "eco")], [profile("DoesNotExist")]], "eco"),
        ([[profile("In", "eco")], [profile("In", "performance")]], "general"),
        ([[profile("In", "eco")], [profile("In", "eco", key="zone")]], "general"),
        ([[profile("In", "eco"), profile("In", "performance", key="zone")]], "eco"),
        ([], "general"),
    ],
)
def test_the_class_is_the_one_profile_that_the_required_terms_allow(terms, expected):
    assert infer_class(required(*terms)) == expected


def test_a_preference_is_no_constraint():
    preferred = [{"weight": 1, "preference": {"matchExpressions": [profile("In", "eco")]}}]

    assert (
        infer_class({"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}})
        == "general"
    )


@pytest.mark.parametrize(
    "affinity", [None, "eco", [], {"nodeAffinity": 3}, required([None, 7]), required([profile("In", {}, [])])]
)
def test_what_is_no_affinity_is_general(affinity):
    assert infer_class(affinity) == "general"
