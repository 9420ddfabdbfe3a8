"""The manual's snippets, and the pages that are generated for it.

A `python` block runs, after the earlier ones of its page, unless the line before it is
`<!-- not run: reason -->`. A `yaml` block is a whole file if it starts with `zemach: 1`, and else a
fragment. Commands in `sh` blocks are parsed, and those of the tutorial are run.
"""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import jsonschema
import pytest
import typer
from pydantic import TypeAdapter, ValidationError

import zemach
from zemach import cli
from zemach.amplitudes.lineshapes.kinds import AnyTerm, TermEntry
from zemach.config import yaml
from zemach.config.analysis import AnalysisSpec, validate
from zemach.config.kinds import all_models
from zemach.config.schema import json_schema
from zemach.parameters.specs import by_tag
from zemach.physics.particles import editions
from zemach.reconstruction.detector import DetectorSpec

ROOT = Path(__file__).parents[1]
GENERATED = [ROOT / "docs" / name for name in ("reference.md", "python.md")]
PAGES = [ROOT / "README.md", *sorted(set((ROOT / "docs").glob("*.md")) - set(GENERATED))]
TUTORIAL = ROOT / "docs" / "tutorial.md"
EXAMPLES = sorted([*ROOT.glob("examples/*.yaml"), *ROOT.glob("src/zemach/**/*.yaml")])
SCHEMA = json_schema()
_FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


class Block(NamedTuple):
    page: Path
    line: int
    language: str
    text: str
    runs: bool

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    def compiled(self):
        """With the page's line numbers, for tracebacks."""
        return compile("\n" * self.line + self.text, str(self.page), "exec")


def blocks(page):
    text = page.read_text(encoding="utf-8")
    for found in _FENCE.finditer(text):
        before = text[: found.start()]
        runs = not re.search(r"<!-- not run: .+ -->\s*\Z", before)
        yield Block(page, before.count("\n") + 1, found[2], textwrap.dedent(found[3]), runs)


def written_in(language):
    return [block for page in PAGES for block in blocks(page) if block.language == language]


def commands(text):
    """The arguments of each call of zemach in a shell script."""
    for line in text.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line.removeprefix("$ "), posix=True, punctuation_chars=True)
        lexer.whitespace_split, calls = True, [[]]
        for word in lexer:
            if set(word) <= set("&|;<>"):
                calls.append([])
            elif calls[-1] or not re.match(r"\w+=", word):
                calls[-1].append(word)
        yield from (call[1:] for call in calls if call and Path(call[0]).name == "zemach")


# The tutorial


def test_the_tutorial_leads_from_an_ntuple_to_the_true_fractions_and_a_table_of_systematics():
    analysis, names, printed = {}, {"__name__": "tutorial"}, ""
    for block in blocks(TUTORIAL):
        if block.language == "python":
            exec(block.compiled(), names)
        elif block.language == "yaml":
            for key, value in yaml.load(block.text, str(block))[0].items():
                analysis[key] = analysis[key] | value if key in analysis else value
            Path("analysis.yaml").write_text(yaml.dump(analysis), encoding="utf-8")
        elif block.language == "latex":
            Path("paper.tex").write_text(block.text, encoding="utf-8")
        for arguments in commands(block.text) if block.language == "sh" else ():
            command = [sys.executable, "-m", "zemach", *arguments]
            done = subprocess.run(command, capture_output=True, encoding="utf-8")
            assert done.returncode == 0, f"{block}\n{done.stdout}\n{done.stderr}"
            printed += done.stdout

    results = zemach.load("results")
    assert results.ok and not results.warnings
    assert "K_ProbK" in printed
    assert len(re.findall(r"fits\.mass +up to date", printed)) == 3

    def agrees(name, true):
        return abs(results[name].value - true) < 3 * results[name].stat

    assert agrees("mass.signal.yield", (names["signal"]["K_ProbK"] > 0.5).sum())
    assert agrees("mass.peak.sigma", 0.006)
    sources = {"radius", "background", "kaon_id", "fit_bias"}
    sources |= {"mass.peak.signal.fraction", "nominal.accepted"}
    for term, written in names["terms"].items():
        true = names["truth"].fractions[f"{term}.fraction"].value
        # The tutorial's numbers are for the 2026 edition of the particle table.
        assert f"{true:.3f}" in TUTORIAL.read_text(encoding="utf-8") or max(editions()) < 2026
        assert agrees(f"nominal.amplitude.{term}.fraction", true)
        assert term == "kstar" or agrees(f"nominal.amplitude.{term}.phase", written["phase"])
        assert set(results[f"nominal.amplitude.{term}.fraction"].syst) == sources
        assert abs(results[f"closure.amplitude.{term}.fraction.pull_mean"].value) < 0.5
        assert abs(results[f"closure.amplitude.{term}.fraction.pull_width"].value - 1) < 0.35
    assert results["nominal.grid.p_value"].value > 0.001

    inputs = re.findall(r"\\input\{(.+?)\}", Path("paper.tex").read_text(encoding="utf-8"))
    _, table = (Path(path).read_text(encoding="utf-8") for path in inputs)
    assert "radius" in table and "background" in table
    if shutil.which("pdflatex"):
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
        done = subprocess.run(command, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout


# Python


@pytest.mark.parametrize(
    "page",
    sorted({block.page for block in written_in("python")} - {TUTORIAL}),
    ids=lambda p: p.name,
)
def test_the_python_of_a_page_runs_in_order(page):
    names = {"__name__": "manual"}
    for block in blocks(page):
        if block.language == "python":
            code = block.compiled()
            if block.runs:
                exec(code, names)


# YAML

#: Where the entries of a fragment may belong, if they are not sections.
_HOMES = {
    **{
        name: TypeAdapter(field.annotation)
        for name, field in AnalysisSpec.model_fields.items()
        if str(field.annotation).startswith("dict[") and name != "parameters"
    },
    "terms": TypeAdapter(dict[str, TermEntry]),
}
#: What is said of keys that are left out, or that must go together.
_INCOMPLETE = re.compile(r"is missing|^give |needs? ")


def _faults(validate, data):
    try:
        validate(data)
    except ValidationError as error:
        return [
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}"
            for fault in error.errors()
            if fault["type"] != "missing"
            and fault["input"] != "..."
            and not (isinstance(fault["input"], dict) and _INCOMPLETE.search(fault["msg"]))
        ]
    return []


def faults_of_fragment(text):
    """It holds sections, or the entries of one section, or the keys of one entry."""
    data, _ = yaml.load(text, "fragment")
    if data.keys() & AnalysisSpec.model_fields.keys():
        tries = [_faults(AnalysisSpec.model_validate, data)]
    else:
        tries = []
    for name, home in _HOMES.items():
        tag = {"models": "type", "terms": "lineshape"}.get(name)
        for entries in (data, {"entry": data}):
            # Validation stops at a model without a type, and so would let anything pass.
            if all(
                isinstance(entry, dict) and (tag != "type" or tag in entry)
                for entry in entries.values()
            ):
                tries.append(_faults(home.validate_python, entries))
    return tries[0] if all(tries) else []


@pytest.mark.parametrize("block", written_in("yaml"), ids=str)
def test_yaml_in_the_manual_has_only_real_keys_and_values(block):
    data, _ = yaml.load(block.text, str(block))
    if next(iter(data)) == "zemach":
        jsonschema.Draft202012Validator(SCHEMA).validate(data)
        if "include" in data:
            AnalysisSpec.model_validate(data)
        else:
            validate(data)
    else:
        assert not faults_of_fragment(block.text)


@pytest.mark.parametrize(
    ("fragment", "right", "wrong"),
    [
        ("toys: {bias: {count: 600}}", "count", "cuont"),
        ("toys: {bias: {count: 600}}", "toys", "tyos"),
        ("toys: {bias: {truth: written}}", "written", "writen"),
        ("fits: {mass: {starts: 5}}", "5", "many"),
        ("fits: {mass: {components: {signal: {yield: {start: 5}}}}}", "start", "strat"),
        ("peak: {type: gaussian, sigma: 1}", "sigma", "sigam"),
        ("peak: {type: gaussian, sigma: 1}", "gaussian", "gausian"),
        ("peak: {type: gaussian, sigma: 1}", "type", "tpye"),
        ("a: {type: dalitz, terms: {rho: {resonance: rho0}}}", "resonance", "resonanse"),
        ("wave: {lineshape: lass, cutoff: 1.8}", "lass", "las"),
        ("goodness: {grid: {of: m, bins: 18}}", "bins", "bin"),
    ],
)
def test_a_misspelt_fragment_would_be_caught(fragment, right, wrong):
    assert not faults_of_fragment(fragment)
    assert faults_of_fragment(fragment.replace(right, wrong))


# Commands


def parse(arguments):
    """Raises what the command would for a wrong verb, option or number of arguments."""
    group = typer.main.get_command(cli.app)
    if arguments[0] not in ("--version", "--help", "-h"):
        verb, *rest = (word for word in arguments if word not in ("--help", "-h"))
        group.commands[verb].make_context(verb, rest, resilient_parsing=arguments != [verb, *rest])


@pytest.mark.parametrize("block", written_in("sh"), ids=str)
def test_commands_in_the_manual_have_real_verbs_and_options(block):
    for arguments in commands(block.text):
        parse(arguments)


@pytest.mark.parametrize("wrong", ["rnu a.yaml", "run a.yaml --worker 2", "compare a"])
def test_a_misspelt_command_would_be_caught(wrong):
    (arguments,) = commands(f"cd here && .venv/bin/zemach {wrong} > log  # a comment")
    assert arguments == wrong.split()
    with pytest.raises(Exception, match=r"rnu|No such option|Missing"):
        parse(arguments)


# The reference


@pytest.fixture(scope="module")
def writer():
    return runpy.run_path(str(ROOT / "docs" / "write_reference.py"))


def test_the_reference_has_every_section_model_lineshape_and_key(writer):
    page = writer["file_reference"]()
    for section in AnalysisSpec.model_fields:
        assert f"| `{section}` |" in page
    for tag, union in (("type", all_models()), ("lineshape", AnyTerm)):
        for kind in by_tag(tag, union):
            assert f"### `{tag}: {kind}`" in page
    for definition in SCHEMA["$defs"].values():
        for key in definition["properties"].keys() - {"type", "lineshape"}:
            assert f"| `{key}` |" in page
    assert all(f"| `{key}` |" in page for key in DetectorSpec.model_fields)
    assert "| `scattering_length` | value | `2.07` |" in page
    anchors = re.findall(r'<a id="(.+?)">', page)
    assert len(anchors) == len(set(anchors)) > 30


def test_the_python_reference_has_every_public_name(writer):
    page = writer["python_reference"]()
    for name in zemach.__all__:
        assert f"## `zemach.{name}`" in page
    assert "### `Model.fit`" in page and "### `Results.ok`" in page


def prose(page):
    return _FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors_in_the_repository(page):
    """As GitHub and GitLab make them. The site's own are checked by `mkdocs build --strict`."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    made = {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}
    return made | set(re.findall(r'<a id="(.+?)">', prose(page)))


@pytest.mark.parametrize(
    "page", [*PAGES, *GENERATED, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name
)
def test_every_link_works_in_the_repository_and_stays_within_the_site(page):
    text = re.sub(r"`[^`\n]*`", "code", prose(page))
    for link in re.findall(r"(?<!\\)\]\((?!https?:)([^)\s]+)\)", text):
        name, _, anchor = link.partition("#")
        target = (page.parent / name).resolve() if name else page
        assert target.exists() and target.is_relative_to(page.parent), link
        assert not anchor or anchor in anchors_in_the_repository(target), link


def test_the_citation_has_the_version_of_the_package():
    citation, _ = yaml.load((ROOT / "CITATION.cff").read_text(encoding="utf-8"), "CITATION.cff")
    assert citation["version"] == zemach.__version__


def test_every_page_is_in_the_navigation_and_on_the_front_page():
    navigation, front = (
        (ROOT / name).read_text(encoding="utf-8") for name in ("mkdocs.yml", "docs/index.md")
    )
    for name in {page.name for page in PAGES} - {"README.md", "index.md"}:
        assert f": {name}" in navigation and f"({name})" in front


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.name)
def test_the_json_schema_accepts_every_example(path):
    data, _ = yaml.load(path.read_text(encoding="utf-8"), path.name)
    assert not [e.message for e in jsonschema.Draft202012Validator(SCHEMA).iter_errors(data)]
