"""The accuracy, reliability and speed benchmarks, and their data."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from PIL import Image

import jaxtex
from configs import accuracy as accuracy_config
from configs import af_plus_speed as speed_config
from configs import reliability as reliability_config
from experiments import accuracy, af_plus_speed, reliability
from experiments.benchmarks import contenders, reliabilities
from experiments.common import timing
from experiments.datasets import changes, strokes, tasks
from experiments.peers import pixel_classifiers

SIDE = 64
TRUTH = np.tile(np.uint8([1, 2]).repeat(SIDE // 2), (SIDE, 1))


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path)


def rows(path):
    """The cells of each row of a table, by its first cell."""
    lines = [line[2:-2].split(" | ") for line in path.read_text().splitlines()[2:]]
    return {first: others for first, *others in lines}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Made textures as a suite of one task, as two Prague mosaics, and as a folder of samples."""
    root = tmp_path_factory.mktemp("data")
    scribbles = np.zeros_like(TRUTH)
    scribbles[10:13] = scribbles[50:53] = TRUTH[0]
    for seed, part in enumerate(("train", "train", "test", "test")):
        textures = jaxtex.synthetic_textures(SIDE, seed)
        image = np.where(TRUTH == 1, textures["clouds"], textures["grain"])
        for kind, values in {"images": image, "masks": TRUTH, "scribbles": scribbles}.items():
            save(root / "suite/steel" / part / kind / f"{seed}.png", values)
        if part == "test":
            save(root / f"prague/{seed}/mosaic.png", image)
            save(root / f"prague/{seed}/truth.png", TRUTH)
            for name in ("clouds", "grain"):
                save(root / f"prague/{seed}/textures/{name}.png", textures[name].T)
    for number in range(4):
        save(root / f"vistex/{number}.png", np.full((SIDE, SIDE, 3), (255, 255, number), np.uint8))
    return {name: str(root / name) for name in ("suite", "prague", "vistex")}


def test_accuracy_makes_its_tables_and_sheet_and_resumes(data, tmp_path, monkeypatch):
    config = accuracy_config.get_config("quick")
    config.update(data, tasks=("steel", "prague"), prague_mosaics=2, peer_test_pixels=SIDE**2)
    config.skipped.forest = ("prague",)
    accuracy.main(config, tmp_path)
    suite = rows(tmp_path / "suite-scribbles.md")
    assert suite["lbp"][0] == suite["lbp"][1]
    assert min(float(row[1]) for row in suite.values()) > 70
    assert suite["forest"][0].endswith("(1 of 2 images)")
    fits = [json.loads(file.read_text()) for file in tmp_path.glob("prague/*/lbp.json")]
    first, second = (100 * fit["tests"]["Prague"]["accuracy"] for fit in fits)
    skipped, scores = rows(tmp_path / "sets.md")["Prague"]
    assert (skipped, scores.split()[0]) == ("-", f"{(first + second) / 2:.1f}")
    assert min(first, second) > 80
    assert (tmp_path / "suite-scribbles.png").exists()

    report = (tmp_path / "report.md").read_text()
    monkeypatch.setattr(contenders, "fit", None)
    accuracy.main(config, tmp_path)
    assert (tmp_path / "report.md").read_text() == report


def test_the_ablation_takes_one_part_at_a_time_out_of_the_fitted_model():
    field = contenders.with_ablations(contenders.named(["none", "lbp"]))
    parts = ["code maps", "fine filters", "wide filters", "smoothing"]
    assert list(field) == ["none", *(f"none without {part}" for part in parts), "lbp"]
    model = jaxtex.load(Path(__file__).parents[1] / "fixtures" / "format-2" / "af-plus.npz")
    less = contenders.without(model, field["none without code maps"]["without"]).segmenter.panel
    assert set(less.experts) == set(less.weights) == {"fine filters", "wide filters"}
    assert sum(less.weights.values()) == pytest.approx(sum(model.segmenter.panel.weights.values()))
    assert (
        contenders.without(model, "smoothing").segmenter.smoothing == 0 < model.segmenter.smoothing
    )


def test_unknown_names_are_refused_with_the_choices(data, tmp_path):
    with pytest.raises(jaxtex.InputError, match="no contender 'tree'; choose from af-plus"):
        contenders.named(["tree"])
    with pytest.raises(jaxtex.InputError, match=r"no task 'iron'; .* has steel"):
        tasks.suite_task(data["suite"], "iron", "masks")
    config = reliability_config.get_config("quick")
    config.parts = ("doubt",)
    with pytest.raises(jaxtex.InputError, match="no part 'doubt'; choose from changes"):
        reliability.main(config, tmp_path)


def test_the_mean_iou_leaves_out_unlabelled_pixels_and_classes_that_are_only_predicted():
    confusion = tasks.Task([], [], 0, {}).confusion([[1, 3], [2, 2]], [[1, 1], [2, 0]])
    assert tasks.mean_iou(confusion) == (0.5 + 1) / 2


def test_boosted_refuses_what_its_network_cannot_see():
    with pytest.raises(jaxtex.InputError, match="8-bit grey or RGB"):
        pixel_classifiers.filters_and_tokens(np.zeros((28, 28, 5), np.uint8))


@pytest.fixture
def real(shared, monkeypatch):
    """The quick accuracy config, on the real data."""
    monkeypatch.setenv("JAXTEX_SHARED", str(shared))
    return accuracy_config.get_config("quick")


@pytest.mark.parametrize("name", [*accuracy_config.SUITE, *tasks.OTHER_SETS])
def test_each_set_has_labels_of_the_size_of_its_images(real, name):
    assert name in accuracy_config.get_config().tasks
    read = tasks.OTHER_SETS.get(name)
    (task,) = read(real) if read else [tasks.suite_task(real.suite, name, "scribbles")]
    for images, masks in [(task.images, task.masks), *task.tests.values()]:
        assert [image.shape[:2] for image in images] == [mask.shape for mask in masks]


def test_the_spectral_scene_trains_on_a_tenth_and_is_scored_on_the_rest(real):
    (task,) = tasks.OTHER_SETS["spectral"](real)
    trained, scored = task.masks[0] > 0, task.tests["spectral"].truths[0] > 0
    assert task.images[0].shape == (145, 145, 200)
    assert (trained.sum(), scored.sum(), (trained & scored).sum()) == (1025, 9224, 0)


def test_light_changes_from_left_to_right_and_does_not_wrap():
    image = np.full((2, 3, 3), (100, 100, 250), np.uint8)
    assert changes.lit(image[..., 0], 0.85, 1.15).tolist() == [[85, 100, 115]] * 2
    assert changes.lit(image, 0.8, 1.2)[0, :, 2].tolist() == [200, 250, 255]


def test_strokes_are_thin_and_lie_inside_the_largest_wrong_regions():
    wrong = np.zeros((40, 100), np.uint8)
    wrong[:11], wrong[11, :50], wrong[30:34, :4] = 1, 2, 1
    drawn = strokes.corrections(wrong, count=2, length=20)
    assert np.bincount(wrong[drawn]).tolist() == [0, pytest.approx(3 * 22, abs=3), 21]
    assert not drawn[12:].any()
    assert not strokes.corrections(wrong * 0, count=2, length=20).any()


def test_reliability_runs_every_part_on_one_fit_and_resumes(data, tmp_path, monkeypatch):
    config = reliability_config.get_config("quick")
    config.update(suite=data["suite"], vistex=data["vistex"], method="lbp", pasted_side=16)
    fit, labelled = reliabilities.Trial.fit, []

    def counted_fit(trial, scribbles):
        labelled.append(np.count_nonzero(scribbles))
        assert all((marks == TRUTH)[marks > 0].all() for marks in scribbles)
        return fit(trial, scribbles)

    monkeypatch.setattr(reliabilities.Trial, "fit", counted_fit)
    monkeypatch.setattr(jaxtex.Model, "novelty", lambda _, image: image / 220, raising=False)
    monkeypatch.setattr(jaxtex.Model, "estimated_accuracy", lambda _: {1: 0.5})
    reliability.main(config, tmp_path)
    first, corrected = labelled
    assert corrected > first
    changed, sure, novel, rounds = (rows(tmp_path / f"{part}.md") for part in config.parts)
    assert changed["mean IoU"] == rounds["round 0"]
    assert abs(float(changed["loss from a quarter turn"][0])) < 1
    assert float(sure["accuracy"][0]) > 80
    assert sure["estimated accuracy of a class"] == ["50.0", "50.0"]
    assert novel["flagged of a pasted texture"] == ["100.0", "100.0"]
    assert float(novel["flagged of the untouched images"][0]) < 2

    for name in ("round-1", "corrections"):
        (tmp_path / "steel" / f"{name}.json").unlink()
    reliability.main(config, tmp_path)
    assert labelled == [first, corrected, corrected]
    assert rows(tmp_path / "corrections.md") == rounds


def test_compilations_are_counted_only_inside_the_block():
    double = jax.jit(lambda x: 2 * x)
    with timing.Compilations() as compilations:
        for size in (1, 1, 2):
            double(np.ones(size))
    double(np.ones(3))
    assert compilations.count == 2


@pytest.fixture
def speed(data, monkeypatch):
    """The quick speed config on made data. Other tests keep what they have compiled."""
    monkeypatch.setattr(jax, "clear_caches", lambda: None)
    config = speed_config.get_config("quick")
    config.suite = data["suite"]
    return config


def test_the_speed_table_has_cold_and_warm_times_and_ratios(speed, tmp_path):
    speed.contenders = ("forest", "lbp")
    af_plus_speed.main(speed, tmp_path)
    title, cold, warm, ratio, _ = rows(tmp_path / "speed.md")["segment, steel"]
    times = {n: json.loads((tmp_path / f"steel/{n}.json").read_text()) for n in speed.contenders}
    ours, theirs = (times[name]["segment"] for name in ("lbp", "forest"))
    assert (title, cold, warm) == ("lbp", f"{ours['cold']:.1f}", f"{ours['warm']:.2f}")
    assert ratio == f"{theirs['warm'] / ours['warm']:.1f}x"


def test_af_plus_recompiles_nothing_on_a_refit(speed, tmp_path):
    speed.contenders = ("none",)
    af_plus_speed.main(speed, tmp_path)
    assert json.loads((tmp_path / "steel/none.json").read_text())["fit"]["recompilations"] == 0
