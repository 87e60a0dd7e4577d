"""What only a real process shows: kills, a full disk, the cache and several processes."""

import signal
import socket
import sys
from pathlib import Path

import pytest
from numpy.testing import assert_array_equal

from jaxtex.io.labels import read_labels
from jaxtex.model.model import load

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

SEGMENT = "segment m.npz in --out o --overlay --probabilities"
TRAIN = "train --method lbp --images a.png --masks mask.png --out m.npz --window 11"


def file_limit(size, *, kills):
    """Code after which a write past `size` bytes fails, as on a full disk, or kills on the spot."""
    return (
        "import resource, signal, sys; sys.dont_write_bytecode = True\n"
        f"signal.signal(signal.SIGXFSZ, signal.{'SIG_DFL' if kills else 'SIG_IGN'})\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"
    )


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).glob("[!.]*")}


@pytest.fixture
def finished(jaxtex, model, scene, save):
    """A folder of images, `in`, and what an undisturbed run makes of it."""
    for number in range(12):
        save(f"in/{number}.png", scene[0])
    jaxtex(SEGMENT.replace("--out o", "--out undisturbed"))
    return contents("undisturbed")


def test_a_killed_batch_leaves_whole_files_and_finishes_later(jaxtex, spawn, finished):
    process = spawn(SEGMENT)
    process.stdout.readline()
    process.kill()
    process.wait()
    assert contents("o")
    assert contents("o").items() <= finished.items()
    jaxtex(SEGMENT)
    assert contents("o") == finished


@pytest.mark.parametrize("kills", [True, False], ids=["kill", "full disk"])
@pytest.mark.parametrize("command", [SEGMENT, TRAIN], ids=["segment", "train"])
def test_a_write_cut_short_harms_no_earlier_result(jaxtex, spawn, finished, command, kills):
    jaxtex(SEGMENT)
    earlier = Path("m.npz").read_bytes()
    process = spawn(command, file_limit(600, kills=kills), JAX_ENABLE_COMPILATION_CACHE="false")
    errors = process.communicate()[1]
    assert process.returncode == (-signal.SIGXFSZ if kills else 1)
    assert bool(list(Path().rglob(".partial*"))) == kills
    if not kills:
        assert errors.count("jaxtex: error") == 1
        assert ("m.npz" if command == TRAIN else "o/0_probabilities.tif") + ": " in errors
    assert (contents("o"), Path("m.npz").read_bytes()) == (finished, earlier)
    jaxtex(command)
    assert load("m.npz").ids == (1, 2)


def test_a_second_run_compiles_nothing_and_imports_little(jaxtex, spawn, model, tmp_path):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))"
    cached = []
    for _ in range(2):
        process = spawn("segment m.npz a.png --out o", report, XDG_CACHE_HOME=str(tmp_path))
        modules = process.communicate()[0].split()
        cached.append(contents("jaxtex"))
    assert cached[0]
    assert cached[0] == cached[1]
    assert not {"scipy", "matplotlib", "flax"} & set(modules)
    for name in cached[0]:
        Path("jaxtex", name).write_bytes(b"cut short")
    process = spawn("segment m.npz a.png --out o", XDG_CACHE_HOME=str(tmp_path))
    assert "Warning" not in process.communicate()[1]
    assert process.returncode == 0


def test_two_processes_share_a_folder(spawn, finished):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    job = {"JAX_COORDINATOR_ADDRESS": address, "JAX_COORDINATOR_BIND_ADDRESS": address}
    job |= {"SLURM_JOB_ID": "1", "SLURM_STEP_NODELIST": "127.0.0.1", "SLURM_NTASKS": "2"}
    job |= {"JAX_PLATFORMS": "cpu", "SLURM_LOCALID": "0"}
    processes = [spawn(SEGMENT + " --distributed", SLURM_PROCID=rank, **job) for rank in "01"]
    done = [process.communicate()[0].count(".png") for process in processes]
    assert (done, [process.returncode for process in processes]) == ([6, 6], [0, 0])
    for number in range(12):
        assert_array_equal(read_labels(f"o/{number}.png"), read_labels("undisturbed/0.png"))
    rows = [row for table in Path("o").glob("*.csv") for row in table.read_bytes().splitlines()]
    assert set(rows) == set(finished["areas.csv"].splitlines())
