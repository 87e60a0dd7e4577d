"""Images that are not NumPy arrays, named axes, and results written to `out`."""

import dataclasses

import jax
import numpy as np
import pytest

import jaxtex
from jaxtex import limits
from jaxtex.core.sources import ImageView

COLOURS = np.uint8([[200, 40, 40], [40, 200, 40], [40, 40, 200]])
IDS = np.array([1, 2, 300])
INDICES = np.random.default_rng(0).integers(0, 3, (500, 700))
IMAGE, TRUTH = COLOURS[INDICES], IDS[INDICES]
PIXELS = INDICES.size
LITTLE = 2**20  # Bytes of memory, which leave room only for the smallest tiles.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class NearestColour(jaxtex.Segmenter):
    """Labels `IMAGE` without error, unless a pixel, a channel or the units are misplaced."""

    means: np.ndarray
    reach = 2

    @classmethod
    def fit(cls, examples, settings, progress):
        image, labels = np.concatenate(examples.images), np.concatenate(examples.labels)
        return cls(np.float32([image[labels == k].mean(0) for k in range(examples.classes)]))

    def tile_costs(self, inputs, request):
        assert inputs.dtype == np.uint8
        return abs(inputs[:, :, None] - self.means[None, None]).sum(-1)

    def state(self):
        raise NotImplementedError

    @classmethod
    def restore(cls, values, arrays):
        raise NotImplementedError


class Store:
    """Like an array on disk, it offers only slicing. It notes the pixels of each read and write."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.reads, self.writes = [], []

    def __getitem__(self, index):
        self.reads.append(np.prod(self.values[index].shape[:2]))
        return self.values[index]

    def __setitem__(self, index, values):
        self.writes.append(np.prod(values.shape[:2]))
        self.values[index] = values

    def __array__(self, *args, **kwargs):
        raise AssertionError("it was read whole")


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setitem(jaxtex.METHODS, "nearest", NearestColour)
    monkeypatch.setattr(limits, "_CHUNK_PIXELS", 2**14)
    return jaxtex.fit(IMAGE, TRUTH, method="nearest")


@pytest.mark.parametrize(
    "values",
    [
        IMAGE,
        IMAGE.astype(">u2") * 257,
        IMAGE / 255,
        IMAGE.astype(np.int64),
        np.dstack([IMAGE, np.full(INDICES.shape, 255, np.uint8)]),
    ],
    ids=["uint8", "uint16", "float64", "int64", "alpha"],
)
def test_a_source_of_any_type_is_read_only_in_pieces(model, values):
    source = Store(values)
    np.testing.assert_array_equal(model.segment(source, memory=LITTLE), TRUTH)
    assert max(source.reads) < PIXELS / 8


def test_a_tile_is_read_and_converted_only_when_it_is_needed(model):
    source = Store(IMAGE.astype(np.uint16) * 257)
    region, labels = next(model.label_tiles(source, memory=LITTLE))
    np.testing.assert_array_equal(labels, TRUTH[region])
    assert sum(source.reads) < PIXELS / 3


@pytest.mark.parametrize("method", ["haralick-gray", "mdlstm"])
def test_these_methods_read_a_source_only_in_pieces(method, request, monkeypatch):
    monkeypatch.setattr(limits, "_CHUNK_PIXELS", 2**12)
    folder = request.config.rootpath / "tests/fixtures/format-1"
    model, image = jaxtex.load(folder / f"{method}.npz"), jaxtex.read_image(folder / "image.png")
    source = Store(image[np.ix_(np.arange(200) % len(image), np.arange(200) % image.shape[1])])
    expected = model.segment(source.values, memory=1)
    np.testing.assert_array_equal(model.segment(source, memory=1), expected)
    assert max(source.reads) < expected.size / 4


@pytest.mark.parametrize("axes", ["CYX", "YCX", "XYC"])
def test_named_axes_give_labels_in_rows_and_columns(model, axes):
    source = Store(IMAGE.transpose(["YXC".index(axis) for axis in axes]))
    np.testing.assert_array_equal(model.segment(source, axes=axes), TRUTH)
    np.testing.assert_array_equal(model.probabilities(source, axes=axes).argmax(-1), INDICES)


def test_training_takes_named_axes(model):
    planes = IMAGE.transpose(2, 0, 1)
    samples = {
        str(k): np.tile(colour[:, None, None], (1, 8, 9)) for k, colour in enumerate(COLOURS)
    }
    for fitted in (
        jaxtex.fit(Store(planes), TRUTH, method="nearest", axes="CYX"),
        jaxtex.fit_textures(samples, "nearest", axes="CYX"),
    ):
        np.testing.assert_array_equal(fitted.segmenter.means, COLOURS)


def test_a_grey_image_may_be_transposed():
    np.testing.assert_array_equal(ImageView.of(INDICES.T, "XY").read(), INDICES[..., None])


@pytest.mark.parametrize(
    ("shape", "axes", "message"),
    [
        ((3, 80, 513), None, "513 channels is past the limit"),
        ((3, 80, 90), "YX", "some order of YXC, not YX"),
        ((3, 80, 90), "YYX", "some order of YXC, not YYX"),
        ((80, 90), "CYX", "some order of YX, not CYX"),
        ((5, 80, 90), "CYX", "3 channels, but this multi-channel image has 5"),
        ((3, 0, 90), "CYX", "an image is"),
    ],
)
def test_axes_that_do_not_match_the_image_are_refused(model, shape, axes, message):
    with pytest.raises(jaxtex.InputError, match=message):
        model.segment(Store(np.zeros(shape, np.uint8)), axes=axes)


def test_labels_are_written_to_a_sink_in_pieces(model):
    sink = Store(np.zeros(TRUTH.shape, np.int16))
    assert model.segment(IMAGE, memory=LITTLE, out=sink) is sink
    np.testing.assert_array_equal(sink.values, TRUTH)
    assert (sum(sink.writes), max(sink.writes), sink.reads) == (PIXELS, 64 * 64, [])


def test_probabilities_are_written_to_a_memory_map(model, tmp_path):
    sink = np.lib.format.open_memmap(tmp_path / "shares.npy", "w+", np.float16, (*TRUTH.shape, 3))
    model.probabilities(IMAGE, out=sink).flush()
    np.testing.assert_array_equal(np.load(tmp_path / "shares.npy"), np.eye(3)[INDICES])


@pytest.mark.parametrize(
    ("call", "shape", "dtype", "message"),
    [
        ("segment", (700, 500), "u2", r"shape \(700, 500\), but the result has \(500, 700\)"),
        ("probabilities", (500, 700), "f4", r"the result has \(500, 700, 3\)"),
        ("segment", (500, 700), "u1", "uint8, which cannot hold 300"),
        ("probabilities", (500, 700, 3), "u1", "uint8, which cannot hold 0.5"),
    ],
)
def test_a_sink_that_cannot_take_the_result_is_left_untouched(model, call, shape, dtype, message):
    sink = Store(np.zeros(shape, dtype))
    with pytest.raises(jaxtex.InputError, match=message):
        getattr(model, call)(IMAGE, out=sink)
    assert not sink.writes
