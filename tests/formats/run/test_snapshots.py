from shadowatt.formats.run.snapshots import Snapshots

STEPS = ["twin", "what-if/scenarios/cap"]


def write(snapshots, sequence, steps=STEPS):
    snapshots.expect(sequence, STEPS)
    for step in steps:
        snapshots.save(sequence, step, {"at": sequence})


def test_a_snapshot_counts_once_every_step_has_saved(tmp_path):
    snapshots = Snapshots(str(tmp_path), further_steps=["publish"])
    write(snapshots, 0)
    assert snapshots.newest_complete() is None

    snapshots.save(0, "publish", None)
    write(snapshots, 7, ["twin", "publish"])

    assert Snapshots(str(tmp_path)).newest_complete() == 0
    assert snapshots.load(0, STEPS[1]) == {"at": 0}


def test_pruning_keeps_the_newest_complete_those_under_way_and_the_one_resumed_from(tmp_path):
    snapshots = Snapshots(str(tmp_path))
    for sequence in (1, 2, 3):
        write(snapshots, sequence)
    write(snapshots, 4, ["twin"])

    snapshots.prune(keep=1)
    write(snapshots, 2)  # As after a runner's return to its checkpoint.

    assert sorted(int(path.name) for path in (tmp_path / "state").iterdir()) == [1, 3, 4]
