import itertools

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from jaxtex.data import kth
from jaxtex.data.blobs import PARTS, BlobSet, blob_mosaics, blob_regions
from jaxtex.errors import InputError
from jaxtex.io.images import read_image
from jaxtex.io.labels import read_labels


@pytest.fixture
def folder(tmp_path):
    """Two classes of three samples of four files. A file is flat, at 100 class + 10 sample + n."""
    for label, sample, n in itertools.product(range(2), range(3), range(4)):
        path = tmp_path / "set" / f"class{label}" / f"sample{sample}" / f"{n}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (8, 6), 100 * label + 10 * sample + n).save(path)
    return tmp_path / "set"


def sources(data):
    return [{int(v) for v in np.unique(data.mosaics(part, 80, 30)[0])} for part in PARTS]


def test_regions_are_connected_and_as_many_as_in_the_paper():
    rng = np.random.default_rng(0)
    maps = [blob_regions(rng, 100) for _ in range(200)]
    assert np.mean([regions.max() + 1 for regions in maps]) == pytest.approx(5.5, abs=0.4)
    assert all(ndimage.label(m == n)[1] == 1 for m in maps[:9] for n in range(m.max() + 1))


def test_mosaics_are_seeded_and_labelled_in_name_order():
    ramp = np.arange(150.0 * 120).reshape(150, 120)
    samples = {"b": [ramp + 1], "a": [-np.ones((3, 200))]}
    images, labels = blob_mosaics(samples, 6, seed=1)
    assert ((images > 0) == labels).all()
    assert np.median(np.diff(images)[labels[..., 1:] == 1]) == 1
    np.testing.assert_array_equal(blob_mosaics(samples, 2, seed=1)[0], images[:2])
    assert (blob_mosaics(samples, 2, seed=2)[0] != images[:2]).any()


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ([[np.ones((4, 4))], []], "each class"),
        ({"a": np.ones((4, 4, 3))}, "a list of"),
        ([[np.ones((4, 4))], [np.ones((4, 4, 3))]], "differ"),
    ],
)
@pytest.mark.usefixtures("as_users_run")
def test_unusable_samples_are_refused(samples, message):
    with pytest.raises(InputError, match=message):
        blob_mosaics(samples, 1)


def test_the_paper_split_tests_on_a_sixth_of_the_files(folder):
    parts = sources(BlobSet.read(folder))
    assert [len(part) for part in parts] == [18, 2, 4]
    assert len(set.union(*parts)) == 24


def test_the_unseen_sample_split_tests_on_the_last_sample_alone(folder):
    training, validation, test = sources(BlobSet.read(folder, "unseen-sample"))
    assert test == {20, 21, 22, 23, 120, 121, 122, 123}
    assert not (training | validation) & test


def test_a_class_of_one_file_is_cut_into_parts(tmp_path):
    for name, start in ("a", 0), ("b", 100):
        pixels = start + np.arange(64, dtype=np.uint8).reshape(8, 8)
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    parts = sources(BlobSet.read(tmp_path))
    assert sum(map(len, parts)) == len(set.union(*parts)) == 128
    with pytest.raises(InputError, match="two or more subfolders in a"):
        BlobSet.read(tmp_path, "unseen-sample")


def test_an_exported_set_reads_back(folder, tmp_path):
    data = BlobSet.read(folder)
    data.export(tmp_path / "out", {"test": 2})
    images, labels = data.mosaics("test", 2)
    assert (read_image(tmp_path / "out/test/images/00001.png") == images[1, ..., 0]).all()
    assert (read_labels(tmp_path / "out/test/masks/00001.png") == labels[1] + 1).all()
    assert (tmp_path / "out/classes.txt").read_text().splitlines()[1:] == ["class0", "class1"]


def test_kth_is_found_from_its_folder_or_the_one_above(shared):
    root = shared / "data" / "KTH-TIPS2-a"
    assert kth.locate(root) == kth.locate(root.parent) == root


def test_a_partial_kth_says_what_is_missing_and_what_to_do(tmp_path):
    (tmp_path / "aluminium_foil/sample_a").mkdir(parents=True)
    (tmp_path / "aluminium_foil/sample_a/x.png").touch()
    with pytest.raises(InputError, match=r"aluminium_foil/sample_b; unpack .*\.tar"):
        kth.locate(tmp_path)
