"""What a run assumed, as rows for a page: priors, blocks, files and the functions of checks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._contract import VariableInfo, is_part
from .._messages import label_text
from .._provenance import Call, FunctionSource, Input, SourceFile, array_text
from ..blocks import Block, OdeBlock, Schema
from ..run.record import Results
from ._numbers import number

PRIORS, OBSERVATIONS, DERIVED = "Priors", "Observations", "Deterministics"
POTENTIALS, DATA, BLOCKS = "Potentials", "Fixed values", "Blocks"
FUNCTIONS, FILES, RUN = "Functions in checks", "Files", "The run"
MODEL, MODEL_FUNCTIONS = "The model", "Functions in the model"
TOPICS = (
    *(MODEL, PRIORS, OBSERVATIONS, DERIVED, POTENTIALS, DATA),
    *(MODEL_FUNCTIONS, BLOCKS, FUNCTIONS, FILES, RUN),
)
NOT_RECORDED = "not recorded with these draws"
NO_MODEL = "The draws came without their model, so no formula is known. Give model= to state them."
CLAIMED = (
    "The draws were made before this check. What follows is the model that was given with them: "
    "the check cannot tell whether they came from these priors."
)
MOST_LABELS = 8


class Fact(NamedTuple):
    """One row under a `topic`, and within it a `group`. It may be `code`, or hold a `warning`."""

    topic: str
    group: str
    name: str
    text: str
    aside: str = ""
    code: bool = False
    warning: bool = False


# By topic, group and name: each version of a row, with the reports that have it, or "" for all.
type Assumptions = dict[str, dict[str, dict[str, list[tuple[str, Fact]]]]]


def assumptions(reports: Mapping[str, Results], draws: str = "") -> Assumptions:
    """What several runs share is given once. `draws` stands for the runs' own counts."""
    rows: dict[tuple[str, str, str], dict[Fact, list[str]]] = {}
    for label, results in reports.items():
        for fact in dict.fromkeys(_without_data(_facts(results, draws), results)):
            rows.setdefault(fact[:3], {}).setdefault(fact, []).append(label)
    found: Assumptions = {topic: {} for topic in TOPICS}
    for (topic, group, name), versions in rows.items():
        found[topic].setdefault(group, {})[name] = [
            ("" if len(labels) == len(reports) else ", ".join(labels), fact)
            for fact, labels in versions.items()
        ]
    return {topic: groups for topic, groups in found.items() if groups}


def _without_data(facts: Iterable[Fact], results: Results) -> Iterator[Fact]:
    """Observed values by their name, wherever a formula, an argument or a function holds them."""
    names = {
        array_text(array.values): f"<same values as the data of {name}>"
        for name, array in results.group("observed_data").data_vars.items()
        if not _is_placeholder(array.values.ravel())
    }
    for fact in facts:
        text = fact.text
        for values, name in () if fact.name.startswith("Source of") else names.items():
            text = text.replace(values, name)
        yield fact._replace(text=text)


def _is_placeholder(values: np.ndarray) -> bool:
    """One value throughout, or 1, 2, 3: these may well equal a parameter or the times."""
    return len(np.unique(values)) < 2 or bool((np.diff(values) == 1).all())


def _facts(results: Results, draws: str) -> Iterator[Fact]:
    yield from _variable_facts(results)
    for block in results.schema.blocks:
        yield from _block_facts(block, results.schema)
    for function in results.run.functions:
        yield from _function_facts(function, MODEL_FUNCTIONS, "")
    yield from _check_facts(results)
    yield from _run_facts(results, draws)


def _variable_facts(results: Results) -> Iterator[Fact]:
    run, schema = results.run, results.schema
    solved = {name for block in schema.blocks_of(OdeBlock) for name in block.quantities}
    noisy = set(run.noisy)
    if all(info.role == "unknown" or not info.formula for info in schema.variables.values()):
        yield Fact(MODEL, "", "Source", NO_MODEL, warning=True)
    elif run.model_is_claimed or run.mixing:
        yield Fact(MODEL, "", "Source", CLAIMED)

    def fact(topic: str, name: str, info: VariableInfo | None, aside: str = "") -> Fact:
        shown = schema.display(name)
        name = name if shown == name or f"({name})" in shown else f"{name} ({shown})"
        text = info.formula if info else ""
        return Fact(topic, "", name, text or NOT_RECORDED, aside, code=bool(text))

    for name, info in schema.variables.items():
        sizes = _sizes(info.dims, info.shape, schema)
        if info.role == "observed":
            yield fact(OBSERVATIONS, name, info, sizes)
        elif info.role == "free":
            asides = (sizes, "counted as noise" * (name in noisy))
            yield fact(PRIORS, name, info, "; ".join(filter(None, asides)))
        elif info.role == "deterministic" and name not in solved and not is_part(name):
            yield fact(DERIVED, name, info, sizes)
    for name, choice in run.potentials.items():
        use = "part of the prior" if choice == "prior" else "left out"
        yield fact(POTENTIALS, name, run.potential_terms.get(name), use * (run.group == "prior"))
    described = (*schema.variables.values(), *run.potential_terms.values())
    for name in dict.fromkeys(name for info in described for name in info.data):
        if name in schema.constants.variables:
            array = schema.constants.variables[name]
            sizes = _sizes(map(str, array.dims), array.shape, schema)
            yield Fact(DATA, "", name, array_text(array.values), sizes, code=True)


def _sizes(dims: Iterable[str], shape: Iterable[int], schema: Schema) -> str:
    """With the labels of a short dimension, which say whose each number is."""
    texts = []
    for dim, length in zip(dims, shape, strict=True):
        labels = schema.coords.get(dim, np.arange(length))
        is_told = length <= MOST_LABELS and list(labels) != list(range(length))
        told = ", ".join(map(label_text, labels)) if is_told else f"{length:,}"
        texts.append(f"length {told}" if re.search(r"_dim_\d+$", dim) else f"{dim} ({told})")
    return " × ".join(texts)


def _block_facts(block: Block, schema: Schema) -> Iterator[Fact]:
    call = block.call
    group = f"{block.name}: {call.function if call else block.kind.replace('_', ' ')}"
    if call is None and block.is_drawn(schema) and not any(each.call for each in schema.blocks):
        yield Fact(BLOCKS, group, "Arguments", NOT_RECORDED)
    if call:
        yield from _later_changes(call, group, schema)
        for name, text in call.arguments.items():
            if name != "name" and name not in call.defaults:
                yield Fact(BLOCKS, group, name, text, code=True)
        if defaults := ", ".join(f"{name}={call.arguments[name]}" for name in call.defaults):
            yield Fact(BLOCKS, group, "By default", defaults, code=True)
    yield from (Fact(BLOCKS, group, name, text) for name, text in block.settings.items())
    yield from _call_facts(call, BLOCKS, group) if call else ()


def _later_changes(call: Call, group: str, schema: Schema) -> Iterator[Fact]:
    """`calibrate` and `pm.do` change a block's variables, and leave its call as it was made."""
    for name, built in call.priors.items():
        info = schema.variables.get(name)
        now = info.formula if info else "a fixed value" * (name in schema.constants)
        # Unnamed draws are numbered in the order of writing.
        differs = re.sub(r"#\d+", "", now) != re.sub(r"#\d+", "", built)
        if now and differs and (built or not info):
            text = f"This call made it {built or 'a Deterministic'}, but in this run it is {now}."
            yield Fact(BLOCKS, group, f"{name} has changed", text, warning=True)


def _call_facts(call: Call, topic: str, group: str) -> Iterator[Fact]:
    """The inputs, functions and files behind a call's arguments."""
    for each in call.inputs:
        yield from _input_facts(each, topic, group)
    for function in call.functions:
        yield from _function_facts(function, topic, group)
    if call.files:
        yield Fact(topic, group, "Files", ", ".join(map(_short_name, call.files)))
    yield from map(_file_fact, call.files)


def _input_facts(given: Input, topic: str, group: str) -> Iterator[Fact]:
    known, lines = given.provenance, [line.strip() for line in given.description.splitlines()]
    if known.files:
        lines.append(f"Read from {', '.join(map(_short_name, known.files))} by {known.read_by}.")
    else:
        lines.append("It was made in memory, so no file is recorded.")
    if known.changes:
        since = "Changed since reading" if known.files else "Changed since"
        lines.append(f"{since} by {', then '.join(known.changes)}.")
    yield Fact(topic, group, given.name, "\n".join(lines))
    for file in known.files:
        yield _file_fact(file)


def _short_name(file: SourceFile) -> str:
    """Two files may share a name."""
    return f"{file.name} ({file.sha256[:8]}…)"


def _file_fact(file: SourceFile) -> Fact:
    return Fact(FILES, "", file.name, file.sha256, f"{file.size:,} bytes", code=True)


def _function_facts(function: FunctionSource, topic: str, group: str) -> Iterator[Fact]:
    fact = Fact(topic, group, f"Source of {function.name}", function.source, code=True)
    if function.missing:
        text = f"The source is not available: {function.missing}."
        fact = fact._replace(text=text, code=False, warning=True)
    yield fact
    if values := "\n".join(
        f"{name} = {text}" for name, text in function.values.items() if name != text
    ):
        yield Fact(topic, group, f"Values in {function.name}", values, code=True)


def _check_facts(results: Results) -> Iterator[Fact]:
    known = {*results.schema.variables, *results.run.summaries}
    for check in results.checks:
        group = check.labels[-1]
        if call := check.call:
            [(name, text)] = call.arguments.items()
            # A partial, or an object that is called, is more than its function.
            if text not in (each.name for each in call.functions[:1]):
                yield Fact(FUNCTIONS, group, name, text, code=True)
            yield from _call_facts(call, FUNCTIONS, group)
        elif check.name not in known:
            yield Fact(FUNCTIONS, group, check.name, f"The source was {NOT_RECORDED}.")


def _run_facts(results: Results, draws: str) -> Iterator[Fact]:
    run = results.run
    asked = (
        ", chosen as the run went" if run.sequential_tail else f" of {run.requested:,} requested"
    )
    rows = {"Draws": draws or f"{run.draws:,}{asked}, from the {run.distribution}"}
    if mixing := run.mixing:
        rows["Chains"] = (
            f"{run.chains}; largest R-hat {mixing.rhat:.3f} ({mixing.rhat_of}), least effective "
            f"size {number(mixing.effective_draws)} ({mixing.slowest}), "
            f"{mixing.divergences:,} divergences"
        )
    if run.changed:
        rows["New scenario"] = f"The model above differs from the fit in {', '.join(run.changed)}."
    rows["Seed"] = NOT_RECORDED if run.seed is None else str(run.seed)
    if run.mixing and run.seed is not None:
        rows["Seed"] += ", for what this check simulated and not for the fit"
    rows["Versions"] = ", ".join(f"{name} {version}" for name, version in run.versions.items())
    yield from (Fact(RUN, "", name, text) for name, text in rows.items())
