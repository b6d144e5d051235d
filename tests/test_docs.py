"""The manual's examples are run as they are written, on made-up photos and shrunken networks. Its links resolve."""

import contextlib
import dataclasses
import importlib.util
import re
import shlex
import shutil
import socket
import textwrap
import tomllib
from functools import partial
from itertools import groupby
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from flax import nnx
from PIL import Image

import leafjax
from leafjax import config
from leafjax.cli.main import make_parser, run
from leafjax.cli.overrides import overrides_of, take_overrides
from leafjax.data import plantvillage, synthetic
from leafjax.models import create, registry
from leafjax.models.network import Network
from leafjax.runs.experiment import load_experiment
from leafjax.runs.sweep_plan import Plan
from leafjax.training import trainer
from tests.tiny import tiny

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)

# A block with one of these in it is not run. Its commands' arguments, configs and experiments are still checked.
BLOCKS_NOT_RUN = {
    "#SBATCH": "needs Slurm",
    "--coordinator=": "needs several hosts",
    "& done; wait": "starts a process for each GPU",
}
# Nor are these commands. The extras and scripts that they name must exist.
COMMANDS_NOT_RUN = {
    r"python3 -m venv |pip install ": "installs packages, as scripts/check_install.sh does",
    r"pytest\b": "is this suite",
    r"python (-m )?scripts[./]": "a benchmark or a check, which needs PyTorch or real photos",
}

# What the examples take the reader to have.
CLASSES = ("Early_blight", "healthy", "Late_blight", "Tomato_mosaic_virus", "Septoria_leaf_spot")
PHOTOS = ("photos", "color", "plantvillage")
OTHER_PHOTOS = ("more_photos", "other_photos", "plantdoc", "coffee/images")
MASKS = {"masks": "photos", "segmented": "color", "plantvillage_segmented": "plantvillage"}
MASKS |= {"coffee/masks": "coffee/images"}
LONE_PHOTOS = ("leaf.jpg", "photo.jpg")
RUNS = ("runs/fast",)

# Each value is checked as it is given, and then replaced.
SHRUNK = {
    "precision": "float32",
    "augmentation.method": "none",
    "data.image_size": 32,
    "train.batch_size": 16,
    "train.epochs": 1,
    "train.growth": (1.0,),
    "train.min_epoch_steps": 1,
}
RUNS_OF_A_SWEEP = 2


def stand_in(stage_names, num_classes, *, rngs):
    """The tiny network, with empty stages added so that it has those of the network that it stands for."""
    network = tiny(num_classes, rngs=rngs)
    stages = [network.stages[name] for name in network.stage_names]
    stages += [nnx.Sequential() for _ in stage_names[len(stages) :]]
    return Network(dict(zip(stage_names, stages, strict=True)), network.head)


def replaced(check, small, key, value):
    check(key, value)
    return small


def no_network(*_):
    pytest.fail("an example reached for the network")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The reader's folder. While it is in use, everything is shrunk."""
    folder, pretrained, share = tmp_path_factory.mktemp("home"), create._pretrained, Plan.share
    with pytest.MonkeyPatch.context() as patch:
        for key, small in SHRUNK.items():
            default, check = config.KEYS[key]
            patch.setitem(config.KEYS, key, (default, partial(replaced, check, small)))
        for name, entry in registry._BUILTIN.items():
            small = dataclasses.replace(entry, family=partial(stand_in, entry.stage_names), least_size=8)
            patch.setitem(registry._BUILTIN, name, small)
        patch.setattr(
            create, "_pretrained", lambda *given: {} if given[1] == "pretrained" else pretrained(*given)
        )
        patch.setattr(trainer, "frozen_stages", lambda stages, freeze: stages)  # a head compiles quickly
        patch.setattr(Plan, "share", lambda *given: share(*given)[:RUNS_OF_A_SWEEP])
        patch.setattr(synthetic, "PHOTOS_PER_CLASS", 10)
        patch.setattr(plantvillage, "tomato_folder", lambda: folder / "color")
        patch.setattr(socket.socket, "connect", no_network)
        furnish(folder)
        yield folder


def furnish(folder):
    for names, seeds in ((PHOTOS, range(10)), (OTHER_PHOTOS, range(10, 12))):
        for label, kind in enumerate(CLASSES):
            for seed in seeds:
                photo, mask = synthetic.draw_leaf(label, seed, 48)
                pictures = dict.fromkeys(names, photo) | {
                    name: mask for name in MASKS if MASKS[name] in names
                }
                for name, pixels in pictures.items():
                    (path := folder / name / f"Tomato___{kind}/{seed}.png").parent.mkdir(
                        parents=True, exist_ok=True
                    )
                    Image.fromarray(pixels).save(path)
    for name in LONE_PHOTOS:
        Image.fromarray(photo).save(folder / name)
    leafjax.train(leafjax.get_config("fast"), folder / "trained")


def commands(block):
    """Each command of a shell block, as words. `[--option]` counts as given."""
    for line in block.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line.replace(".venv/bin/", ""), posix=True, punctuation_chars="&;|")
        lexer.whitespace_split = True
        for is_operator, words in groupby(lexer, lambda word: word in ("&&", "&", ";", "|")):
            if not is_operator:
                yield [re.sub(r"^\[(--.*)\]$", r"\1", word) for word in words]


def check_without_running(words):
    if "leafjax" in words:
        overrides, rest = take_overrides(words[words.index("leafjax") + 1 :])
        args = make_parser().parse_args(rest)
        args.overrides = overrides
        if rest[0] == "train":
            leafjax.get_config(args.config, overrides_of(args))
        if rest[0] == "sweep":
            config.checked(load_experiment(args.experiment).config, overrides_of(args))
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for word in words:
        if found := re.fullmatch(r"\.\[(.*)\]", word):
            assert set(found[1].split(",")) <= set(extras), words
        if word.startswith("scripts/"):
            assert (ROOT / word).exists(), words
        if word.startswith("scripts."):
            assert importlib.util.find_spec(word), words


def run_shell(block):
    for words in commands(block):
        line = shlex.join(words)
        if any(mark in block for mark in BLOCKS_NOT_RUN) or any(re.match(p, line) for p in COMMANDS_NOT_RUN):
            check_without_running(words)
            continue
        assert words[0] == "leafjax", f"cannot run `{line}`: list it in COMMANDS_NOT_RUN, with the reason"
        if ">" not in words:
            assert run(words[1:]) == 0, line
            continue
        with Path(words[-1]).open("w", encoding="utf-8") as file, contextlib.redirect_stdout(file):
            assert run(words[1:-2]) == 0, line


def run_python(block, names):
    """A block that defines a config or an experiment is a file, and is given to its command."""
    named = re.match(r"# (\w+\.py)\n", block)
    file = Path(named[1] if named else "example.py")
    for kind, command in (("config", "train"), ("experiment", "sweep")):
        if f"def get_{kind}(" in block:
            file.write_text(block, encoding="utf-8")
            shutil.rmtree("example", ignore_errors=True)
            return run_shell(f"leafjax {command} --{kind}={file} --workdir=example")
    exec(compile(block, "the example", "exec"), names)


def run_page(text, home, folder):
    """Run a page's blocks in order, in a folder of its own."""
    shutil.copytree(home, folder)
    for name in RUNS:
        if f"--workdir={name}" not in text:
            shutil.copytree(home / "trained", folder / name)
    names = {
        "leafjax": leafjax,
        "images": np.stack([synthetic.draw_leaf(0, seed, 48)[0] for seed in range(2)]),
    }
    with contextlib.chdir(folder):
        for _, language, block in FENCE.findall(text):
            assert language in ("sh", "python", "csv", "json", "text", ""), f"is {language} to be run?"
            if language == "sh":
                run_shell(block)
            if language == "python":
                run_python(textwrap.dedent(block), names)


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", text):
        name, _, anchor = unquote(link).partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield link


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text(encoding="utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, home, tmp_path):
    run_page(page.read_text(encoding="utf-8"), home, tmp_path / "home")


@pytest.mark.parametrize(
    ("language", "block"),
    [
        ("sh", "leafjax predict runs/fsat leaf.jpg"),
        ("sh", "leafjax segment photos --output=cut"),
        ("sh", "pip install . && leafjax train --config.train.epochs=0 --workdir=run"),
        ("sh", "leafjax train --config.model.name=resnet19 --workdir=run"),
        ("sh", "#SBATCH\nsrun leafjax train --config=slow --workdir=run"),
        ("sh", 'pip install ".[gpu]"'),
        ("sh", "python scripts/gone.py"),
        ("sh", "leafjx models"),
        ("bash", "leafjax models"),
        ("python", "leafjax.load('runs/fast').classify('photos')"),
        ("python", "def get_config():\n    return leafjax.get_config('fast')"),
    ],
)
def test_a_broken_example_fails(language, block, home, tmp_path):
    with pytest.raises((AssertionError, AttributeError, SystemExit, leafjax.LeafjaxError)):
        run_page(f"```{language}\n{block}\n```\n", home, tmp_path / "home")


def test_links_and_anchors_resolve(tmp_path):
    assert not [f"{page.name}: {link}" for page in PAGES for link in broken_links(page)]
    (page := tmp_path / "a.md").write_text("## The `a` key\n[1](#the-a-key) [2](a.md#b) ![3](c.png)")
    assert list(broken_links(page)) == ["a.md#b", "c.png"]
