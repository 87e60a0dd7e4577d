"""The manual's examples and the tutorial, on small made files and with short fits."""

import importlib
import json
import re
import shlex
from pathlib import Path
from unittest import mock

import jax
import matplotlib.pyplot as plt
import numpy as np
import pytest
from markdown_it import MarkdownIt
from PIL import Image

import jaxtex
from jaxtex import cli
from jaxtex.cli import segment, train
from jaxtex.model import fitting
from jaxtex.model.registry import segmenter_class

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SHORT = {"steps": 1, "batch": 1, "hidden": 2, "operators": [jaxtex.Operator()], "backbone": None}
OWN_OPERATORS = {"operators", "candidates", "code_map"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(path):
    return path.read_text(encoding="utf-8")


def blocks(page):
    """Each fenced block's language, its code at its own line numbers, and whether to run it."""
    tokens = MarkdownIt().parse(text_of(page))
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        if token.type == "fence":
            code = "\n" * (token.map[0] + 1) + token.content
            yield token.info, code, not before.content.startswith("<!-- not run")


def command_lines(code):
    """The words of each line that calls jaxtex or an experiment."""
    for line in code.replace("\\\n", " ").splitlines():
        if re.search(r"(^|\s)(jaxtex|-m experiments\.[a-z_]+)\s", line.partition(" #")[0]):
            yield shlex.split(line, comments=True)


@pytest.fixture(scope="module")
def short_fit():
    """Stands in for the last step of a fit. It checks the settings, but trains each method once.

    A fit that names its own operators is run as it is written.
    """
    real, models = fitting._fit, {}

    def fit(method, settings, progress, examples):
        if OWN_OPERATORS & settings.keys():
            return real(method, settings, progress, examples)
        asked = vars(segmenter_class(method).Settings(**settings))
        key = method, examples.classes, examples.images[0].dtype, examples.images[0].shape[2]
        if key not in models:
            short = {name: value for name, value in SHORT.items() if name in asked}
            models[key] = real(method, asked | short, progress, examples)
        return models[key]

    return fit


@pytest.fixture
def examples(tmp_path, monkeypatch, short_fit):
    """Enters a folder with the files that examples name. Returns the variables that they assume."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fitting, "_fit", short_fit)
    for command in (segment, train):  # The cache is global, and would outlive the test.
        monkeypatch.setattr(command, "keep_compilations", lambda: None)
    textures = jaxtex.synthetic_textures(48)
    mask = np.tile(np.arange(1, 7, dtype=np.uint8).repeat(8), (48, 1))
    image = np.choose(mask - 1, list(textures.values()))
    files = {f"textures/{name}.png": texture for name, texture in textures.items()}
    for folder, values in {"photos": image, "masks": mask, "scribbles": np.triu(mask)}.items():
        files |= {f"{folder}/{name}.png": values for name in "ab"}
    for name, values in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Image.fromarray(values).save(name)
    Path("KTH-TIPS2-a").symlink_to("textures")
    jaxtex.fit_textures(textures, "lbp").save("model.npz")
    arrays = {"image": image, "images": np.zeros((1, 4, 4, 3), np.float32)}
    arrays |= dict(zip("abc", textures.values(), strict=False))
    with mock.patch.dict(jaxtex.METHODS):  # An example may add a method.
        yield {"jax": jax, "jaxtex": jaxtex, "np": np, "textures": textures, **arrays}


def check_the_model_of_the_own_descriptor(variables):
    """The model that docs/af.md loads last holds the search's choice among the candidates."""
    plain, *chosen = variables["model"].segmenter.operators
    assert plain == jaxtex.Operator()
    assert len(set(chosen)) == 2
    assert set(chosen) <= set(variables["own"])
    with pytest.raises(jaxtex.InputError, match="no installed package has 'rises'"):
        jaxtex.load("own.npz")
    unseen = jaxtex.synthetic_textures(seed=1)["spots"]
    assert np.mean(variables["model"].segment(unseen) == 5) > 0.9


@each_page
def test_examples_run(page, examples):
    variables = {} if page.name == "README.md" else examples
    for language, code, run in blocks(page):
        if language == "python":
            program = compile(code, page, "exec")
            if run:
                exec(program, variables)
            continue
        for words in filter(lambda words: "jaxtex" in words, command_lines(code)):
            arguments = words[words.index("jaxtex") + 1 :]
            cli.parser().parse_args(arguments)
            if run and "--distributed" not in arguments:
                assert cli.main(arguments) == 0, shlex.join(words)
    if page.name == "af.md":
        check_the_model_of_the_own_descriptor(variables)


@each_page
def test_experiment_lines_name_real_modules_configs_variants_and_keys(page):
    lines = [words for _, code, _ in blocks(page) for words in command_lines(code)]
    for words in filter(lambda words: "jaxtex" not in words, lines):
        assert importlib.util.find_spec(words[words.index("-m") + 1]), words
        flags = dict(word.split("=", 1) for word in words if word.startswith("--") and "=" in word)
        if path := re.fullmatch(r"configs/(\w+)\.py(?::(.+))?", flags.get("--config", "")):
            get_config = importlib.import_module(f"configs.{path[1]}").get_config
            config = get_config(path[2] or "")
            assert not path[2] or str(config) != str(get_config()), f"no such variant: {words}"
            for key in (flag for flag in flags if flag.startswith("--config.")):
                config[key.removeprefix("--config.")]  # Raises KeyError.
        else:
            assert flags.get("--config", "...") == "...", words


@each_page
def test_links_lead_to_real_files_and_headings(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.+)", text_of(target), re.M) if anchor else [""]
        anchors = [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings]
        assert anchor in anchors, f"{file}#{anchor}"


def test_the_readme_lists_every_page_and_the_api_page_every_name():
    assert not [page for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(PAGES[0])]
    listed = re.findall(r"`(\w+)[`(.]", text_of(ROOT / "docs/python.md"))
    methods = [name for name, value in vars(jaxtex.Model).items() if callable(value)]
    assert not {name for name in (*jaxtex.__all__, *methods) if name[0] != "_"} - set(listed)


def test_the_tutorial_runs_and_its_sliders_compile_nothing(weights):
    cells = json.loads(text_of(ROOT / "docs/tutorial.ipynb"))["cells"]
    plt.switch_backend("agg")
    variables = {"__name__": __name__}
    for cell in filter(lambda cell: cell["cell_type"] == "code", cells):
        assert (cell["outputs"], cell["execution_count"]) == ([], None), "clear the outputs"
        code = re.sub(r"^STEPS = \d+", "STEPS = 2", "".join(cell["source"]), flags=re.M)
        exec(compile(code, cell["id"], "exec"), variables)
    plt.close("all")
    assert jaxtex.accuracy(variables["labels"], variables["truth"]) > 0.9

    widget, pictures = variables["explore"].widget, set()
    with jax.no_tracing():
        for slider in widget.kwargs_widgets:
            slider.value += slider.step
            pictures.add(widget.result.tobytes())  # A failed redraw would leave the last one.
    assert len(pictures) == 3
