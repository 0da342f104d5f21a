"""Generates git repositories with benchmarks, in which it is known which commits made them slower.

The library has eight stages, each in a file of its own, and two benchmarks that run four stages each.
Every commit edits a stage: it changes a constant in the hot loop, and adds or drops unused code above it,
which moves the lines and the machine code. A slow commit also gives its stage an extra pass over some input.
"""

import random
import subprocess
from dataclasses import dataclass, field, replace
from pathlib import Path

STAGES = ["parse", "check", "price", "round", "index", "merge", "render", "digest"]
STAGES_PER_BENCHMARK = 4
# A stage goes through this many. The input is longer, for the extra passes.
ITEMS = 1000
BROKEN_SHARE = 0.06
MERGE_SHARE = 0.1

GO_BENCHMARKS = """package shop

import "testing"

var items = make([]uint64, 2000)
var sink uint64

func BenchmarkOrder(b *testing.B) {
	for range b.N {
		sink += parseStage(items) + checkStage(items) + priceStage(items) + roundStage(items)
	}
}

func BenchmarkReport(b *testing.B) {
	for range b.N {
		sink += indexStage(items) + mergeStage(items) + renderStage(items) + digestStage(items)
	}
}
"""
PYTHON_BENCHMARKS = """from shop import check, digest, index, merge, parse, price, render, round

ITEMS = list(range(2000))


def order():
    return parse.run(ITEMS) + check.run(ITEMS) + price.run(ITEMS) + round.run(ITEMS)


def report():
    return index.run(ITEMS) + merge.run(ITEMS) + render.run(ITEMS) + digest.run(ITEMS)


def test_order(benchmark):
    benchmark(order)


def test_report(benchmark):
    benchmark(report)
"""
FIXED_FILES = {
    "go": {"go.mod": "module example.com/shop\n\ngo 1.22\n", "shop_test.go": GO_BENCHMARKS},
    "python": {"shop/__init__.py": "", "test_shop.py": PYTHON_BENCHMARKS, ".gitignore": "__pycache__\n"},
}


@dataclass(frozen=True)
class Stage:
    """One file of the library, at one commit."""

    name: str
    factor: int = 4099
    unused_lines: int = 0
    extra_items: int = 0
    is_broken: bool = False

    def path(self, language: str) -> str:
        return f"{self.name}.go" if language == "go" else f"shop/{self.name}.py"

    def source(self, language: str) -> str:
        text = self.in_go() if language == "go" else self.in_python()
        return text + "(\n" * self.is_broken

    def in_go(self) -> str:
        step = f"\t\tsum = sum*{self.factor} ^ sum>>7 + item\n"
        unused = "".join(f"\tn = n*{3 + line} ^ n>>3\n" for line in range(self.unused_lines))
        extra = f"\tfor _, item := range items[:{self.extra_items}] {{\n{step}\t}}\n" * bool(self.extra_items)
        return (
            f"package shop\n\nvar {self.name}Hook = func(n int) int {{\n{unused}\treturn n\n}}\n\n"
            f"func init() {{ {self.name}Hook(1) }}\n\n"
            f"//go:noinline\nfunc {self.name}Stage(items []uint64) (sum uint64) {{\n"
            f"\tfor _, item := range items[:{ITEMS}] {{\n{step}\t}}\n{extra}\treturn sum\n}}\n"
        )

    def in_python(self) -> str:
        step = f"        total = (total * {self.factor} + item) % 65521\n"
        unused = "".join(f"    n = n * {3 + line}\n" for line in range(self.unused_lines))
        extra = f"    for item in items[:{self.extra_items}]:\n{step}" * bool(self.extra_items)
        return (
            f"def hook(n):\n{unused}    return n\n\n\n"
            "def run(items):\n    total = 1\n"
            f"    for item in items[:{ITEMS}]:\n{step}{extra}    return total\n"
        )


@dataclass
class Edit:
    """One commit. A merge has a second parent, and takes from it the stages that its branch has edited."""

    parents: list[int]
    stage: str
    merged_stages: list[str] = field(default_factory=list)
    is_broken: bool = False
    slowdown: float = 0


@dataclass(frozen=True)
class Repository:
    """The ends of a generated history, and its slow commits with the file that each has slowed."""

    good: str
    bad: str
    commits: int
    culprits: dict[str, str]
    slowdowns: list[float]


def plan_edits(generator: random.Random, commits: int) -> list[Edit]:
    """A main line with branches of two to five commits. Meanwhile the main line edits other stages."""
    edits = [Edit([], STAGES[0])]

    def add(parent: int, stages: list[str], may_break: bool) -> int:
        stage = generator.choice(stages)
        if may_break and generator.random() < BROKEN_SHARE:
            edits.append(Edit([parent], stage, is_broken=True))
            parent = len(edits) - 1
        edits.append(Edit([parent], stage))
        return len(edits) - 1

    main = 0
    while len(edits) <= commits:
        if generator.random() >= MERGE_SHARE and (len(edits) < commits / 2 or has_merge(edits)):
            main = add(main, STAGES, may_break=True)
            continue
        own = generator.sample(STAGES, 3)
        others, tip = [stage for stage in STAGES if stage not in own], main
        for _ in range(generator.randint(2, 5)):
            tip = add(tip, own, may_break=True)
        for _ in range(generator.randint(0, 3)):
            main = add(main, others, may_break=True)
        edits.append(Edit([main, tip], generator.choice(others), merged_stages=own))
        main = len(edits) - 1
    return edits


def has_merge(edits: list[Edit]) -> bool:
    return any(edit.merged_stages for edit in edits)


def plant(generator: random.Random, edits: list[Edit], count: int) -> None:
    """Makes commits slow that build, as their parents do. No search could single out any other."""
    for _ in range(count):
        slowed = {edit.stage for edit in edits if edit.slowdown}
        places = [
            edit
            for edit in edits[1:]
            if not (edit.merged_stages or edit.is_broken or edits[edit.parents[0]].is_broken)
            and edit.stage not in slowed
        ]
        generator.choice(places).slowdown = generator.uniform(0.05, 0.3)


def edited(generator: random.Random, stage: Stage, edit: Edit) -> Stage:
    extra_items = round(edit.slowdown * STAGES_PER_BENCHMARK * ITEMS)
    # An odd factor of this size needs a real multiplication, and keeps Python's numbers to one digit.
    factor = generator.randrange(5001, 8001, 2)
    unused_lines = generator.randint(0, 30)
    extra_items = extra_items or stage.extra_items
    return replace(
        stage, factor=factor, unused_lines=unused_lines, extra_items=extra_items, is_broken=edit.is_broken
    )


def generate(folder: Path, language: str, seed: str, slowdowns: int, commits: int = 64) -> Repository:
    generator = random.Random(seed)
    edits = plan_edits(generator, commits)
    while not any(edit.is_broken for edit in edits):
        edits = plan_edits(generator, commits)
    plant(generator, edits, slowdowns)

    def data(text: str) -> str:
        return f"data {len(text)}\n{text}\n"

    trees: list[dict[str, Stage]] = []
    script = ""
    for number, edit in enumerate(edits):
        tree = dict(trees[edit.parents[0]]) if edit.parents else {name: Stage(name) for name in STAGES}
        tree |= {name: trees[edit.parents[-1]][name] for name in edit.merged_stages}
        tree[edit.stage] = edited(generator, tree[edit.stage], edit)
        trees.append(tree)
        subject = "Merge a branch" if edit.merged_stages else f"Tune {edit.stage}"
        script += f"commit refs/heads/main\nmark :{number + 1}\n"
        script += f"committer generator <generator@localhost> {1_780_000_000 + 3600 * number} +0000\n"
        script += data(subject)
        script += "".join(
            f"{word} :{parent + 1}\n" for word, parent in zip(["from", "merge"], edit.parents, strict=False)
        )
        files = FIXED_FILES[language] | {
            stage.path(language): stage.source(language) for stage in tree.values()
        }
        script += "".join(f"M 644 inline {path}\n{data(text)}" for path, text in files.items())

    marks = folder / ".git/marks"
    subprocess.run(["git", "init", "--quiet", "--initial-branch=main", folder], check=True)
    importer = ["git", "fast-import", "--quiet", f"--export-marks={marks}"]
    subprocess.run(importer, cwd=folder, input=script, text=True, check=True)
    subprocess.run(["git", "checkout", "--quiet", "main"], cwd=folder, check=True)
    by_mark = dict(line.split() for line in marks.read_text().splitlines())
    hashes = [by_mark[f":{number + 1}"] for number in range(len(edits))]
    slow = [(commit, edit) for commit, edit in zip(hashes, edits, strict=True) if edit.slowdown]
    culprits = {commit: Stage(edit.stage).path(language) for commit, edit in slow}
    return Repository(hashes[0], hashes[-1], len(edits) - 1, culprits, [edit.slowdown for _, edit in slow])
