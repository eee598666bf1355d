import pytest

from support.readers import mentions, refused, sacct, site_json
from support.workloads import host

CLASSES = """
classes:
  - name: big-intel
    matchLabels: {vendor: Intel, big: true}
    model: {baseIdleW: 70, betaFreq: 2, defaultCapW: 300, podW: 110}
  - name: intel
    matchLabels: {vendor: Intel}
    model: {pMaxW: 350}
"""


def load(files, classes):
    labels = [{"vendor": "Intel", "big": "true"}, {"vendor": "Intel"}, {"vendor": "AMD"}]
    site = site_json(*(host(name, labels=each) for name, each in zip("ABC", labels, strict=True)))
    return files.load(sacct(), site=site, node_classes=files.write("classes.yaml", classes))


def test_the_first_matching_class_overrides_joulies_base_profile(files):
    loaded = load(files, CLASSES)
    big, intel, other = loaded.site.topology.hosts()
    assert (big.cpu_power_model.model_type, big.cpu_power_model.range_w) == ("exponent", (70, 420))
    assert (big.frequency_control.beta_freq, big.frequency_control.cap_watts) == (2, 300)
    assert (intel.cpu_power_model.range_w, intel.frequency_control.beta_freq) == ((80, 350), 1.35)
    assert (other.cpu_power_model.model_type, other.frequency_control) == ("linear", None)
    assert mentions(loaded.warnings, "no class matches", "host C")
    assert mentions(loaded.notes, "no effect", "podW")


@pytest.mark.parametrize(
    ("key", "message"), [("pmax: 350", "did you mean 'pMaxW'"), ("pMaxW: 50", "class intel: host B")]
)
def test_a_bad_class_is_refused(files, key, message):
    with refused("classes.yaml", message):
        load(files, CLASSES.replace("pMaxW: 350", key))
