from shadowatt.formats import Run
from shadowatt.models.twin import synthetic
from support.cli import shadowatt


def test_the_demo_says_that_it_is_synthetic_and_beats_both_baselines(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = shadowatt("demo")
    assert (result.status, "synthetic" in result.out, "runs/demo/report.html" in result.out) == (
        0,
        True,
        True,
    )
    summary = Run("runs/demo").summary
    assert summary["mape"] < summary["mape_persistence"] < summary["mape_uncalibrated"]
    assert summary["scenarios"]["cleaner-grid"]["carbon_kg"] < summary["carbon_kg"]

    assert shadowatt("demo", "--out", "runs/demo").status == 2
    assert shadowatt("demo").status == 0
    assert Run("runs/demo").summary == summary


def test_the_seed_decides_the_week():
    first, again, other = (synthetic.generate(0.2, seed) for seed in (1, 1, 2))
    assert first == again
    assert first.tasks != other.tasks
