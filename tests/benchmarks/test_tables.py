"""The tables of accuracy, from tiny files whose truth is known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import outvote as ov

K = np.array([[900.0, 0, 512], [0, 900, 384], [0, 0, 1]])


def save(folder, file, cases):
    arrays = {f"{name}:{field}": values for name, fields in cases.items() for field, values in fields.items()}
    np.savez(folder / f"{file}.npz", **arrays)


def rows_of(lines):
    rows = [line[2:-2].split(" | ") for line in "\n".join(lines).splitlines() if line.startswith("| ")]
    return {row[0]: dict(zip(rows[0], row, strict=True)) for row in rows[1:]}


def score_in(row):
    return float(row["Outvote"][:5])


def matches(scene, names=("x1", "x2"), **truth):
    quality = np.random.default_rng(0).random(len(scene.inliers)) + scene.inliers
    return dict(zip(names, scene.data, strict=True), quality=quality, **truth)


def pair(seed, degrees_off):
    scene = ov.synthetic.relative_pose(100, noise=0.001, camera=K, seed=seed)
    rotation = Rotation.from_euler("x", degrees_off, degrees=True).as_matrix() @ scene.model.rotation
    return matches(scene, K1=K, K2=K, R=rotation, t=scene.model.translation)


@pytest.mark.parametrize("table", ["main", "unranked"])
def test_a_truth_that_is_off_by_a_known_amount_gives_the_known_score(load, tmp_path, table):
    flat, seen = ov.synthetic.homography(100, noise=0.001), ov.synthetic.absolute_pose(100, noise=0.001, camera=K)
    save(tmp_path, "pairs", {"a": pair(0, 0), "b": pair(1, 2)})
    save(tmp_path, "homographies", {"a": matches(flat, check1=flat.exact[0], check2=flat.exact[1] + (0, 3))})
    pose = {"K": K, "R": seen.model.rotation, "t": seen.model.translation + (0.2, 0, 0)}
    save(tmp_path, "poses", {"a": matches(seen, "xX", **pose)})
    accuracy = load("accuracy")
    lines = list(accuracy.lines(accuracy.TABLES[table], tmp_path, alone=True))
    expected = {"Fundamental matrix": 0.8, "Homography": 0.7, "Relative pose": 0.8, "Absolute pose": 0.6}
    assert {title: score_in(row) for title, row in rows_of(lines).items()} == pytest.approx(expected, abs=0.003)
    assert ("Skipped: Stereo, since stereo.npz is missing." in lines[-1]) == (table == "main")


def test_each_scene_has_a_row_and_a_wrong_answer_is_counted(load, tmp_path):
    save(tmp_path, "pairs_sift", {"hill/0-1": pair(0, 0), "hill/0-2": pair(1, 20), "town/0-1": pair(2, 1)})
    accuracy = load("accuracy")
    rows = rows_of(accuracy.lines(accuracy.TABLES["wider"], tmp_path, alone=True))
    rows = [rows[f"Relative pose, SIFT{scene}"] for scene in ("", ": hill", ": town")]
    assert [score_in(row) for row in rows] == pytest.approx([0.6, 0.5, 0.8], abs=0.003)
    assert [(row["Cases"], row['`"ok"` and wrong']) for row in rows] == [("3", "33.3%"), ("2", "50.0%"), ("1", "0.0%")]


def test_a_turned_scan_keeps_its_truth(load, tmp_path):
    source, truth = np.random.default_rng(0).integers(-2000, 2000, (50, 3)), np.eye(4)[[1, 2, 0, 3]]
    truth[:3, 3] = 1, 2, 3
    target = source[:, [1, 2, 0]] + (1000, 2000, 3000)
    save(tmp_path, "scans", {"room/0": {"millimetres": source}, "room/1": {"millimetres": target}})
    save(tmp_path, "scan_pairs", {"high/room": {"source": "room/0", "target": "room/1", "T": truth}})
    (case,) = load("accuracy").load(load("tasks.scans").REGISTER, tmp_path, None)
    assert not np.allclose(case.source, source / 1000, atol=0.1)
    assert case.source @ case.T[:3, :3].T + case.T[:3, 3] == pytest.approx(target / 1000)


@pytest.mark.parametrize(("only_ok", "score"), [(False, 0.25), (True, 0.225)])
def test_a_doubted_answer_is_never_wrong_and_scores_unless_only_ok_counts(load, only_ok, score):
    module = load("tasks.task")
    answers = [module.Verdict(*each) for each in [(0.8, True), (0.1, True), (0.1, False), (None, False)]]
    task = module.Task("", "", "", lambda case, answer: answer, lambda case, seed: case, only_ok=only_ok)
    outcome = module.mean(module.measure(replace(task, is_wrong=lambda case, it: it < 0.5), answers)["outvote", ()])
    assert (outcome.score, outcome.wrong, outcome.doubted) == pytest.approx((score, 0.25, 0.5))


def test_a_row_names_the_best_peer_and_the_fastest_good_one(load):
    module, clock = load("tasks.task"), SimpleNamespace(now=0.0)

    def run(case, seed, score, milliseconds):
        clock.now += milliseconds / 1e3
        return score

    settings = {"careful": [(0.5, 30), (0.9, 40)], "quick": [(0.8, 3)], "careless": [(0.7, 1)]}
    peers = [module.Peer(name, "math", run, settings[name]) for name in settings]
    task = module.Task("", "", "", lambda case, it: it, lambda case, seed: run(case, seed, 0.6 + seed / 10, 2), peers)
    row = load("accuracy").row("Job", "share", module.measure(task, [None], seeds=3, clock=lambda: clock.now))
    assert row == "| Job | 1 | share | 0.700 ± 0.100, 2.0 ms |  |  | careful: 0.900, 40 ms |  | quick: 0.800, 3.0 ms |"


def test_a_peer_that_is_not_installed_is_named(load, tmp_path):
    accuracy, module = load("accuracy"), load("tasks.task")
    save(tmp_path, "file", {"a": {"value": 0.5}})
    peer = module.Peer("Absent", "no_such_module", None)
    task = module.Task("Job", "file", "", lambda case, it: it, lambda case, seed: case.value, [peer])
    tasks = [task, replace(task, title="Other", needs=["no_such_module"])]
    lines = list(accuracy.lines(accuracy.Table("Title", tasks), tmp_path))
    assert {title: score_in(row) for title, row in rows_of(lines).items()} == {"Job": 0.5}
    assert "Absent, since no_such_module is not" in lines[-1] and "Other, since no_such_module is not" in lines[-1]


def test_a_scene_without_its_cameras_is_named(load, tmp_path):
    (tmp_path / "scenes/yard/images").mkdir(parents=True)
    assert "yard, since cameras.npz is missing" in list(load("scenes").lines(tmp_path, alone=True))[-1]


def test_every_condition_has_the_noise_that_the_peers_are_told(load):
    conditions = load("tasks.conditions")
    for name, condition in conditions.CONDITIONS.items():
        scenes = [conditions.draw(ov.synthetic.affine, condition, seed) for seed in range(10)]
        errors = np.concatenate([scene.data[1][scene.inliers] - scene.exact[1] for scene in scenes])
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(conditions.NOISE, rel=0.3), name


def test_an_everyday_fit_is_right_near_the_truth_and_wrong_far_from_it(load, monkeypatch):
    everyday = load("everyday")

    def outcome(offset):
        def shifted(scene, seed):
            matrix = np.linalg.lstsq(np.insert(scene.exact[0], 2, 1, axis=1), scene.exact[1])[0].T
            return ov.Affine.from_parts(matrix[:, :2], matrix[:, 2] + offset)

        monkeypatch.setattr(everyday, "ours", shifted)
        found = everyday.mean(everyday.outcomes("Affine", "Heavy tails", [], range(2))[0])
        return found.score, found.wrong

    assert rows_of(everyday.lines(["Affine"], range(1), alone=True))["Heavy tails"]["Outvote: right"][:5] == "1.000"
    assert [outcome(offset) for offset in (0.1, 1.4, 10)] == [(1, 0), (0, 0), (0, 1)]
