"""What programs written against release 0.1.0 rely on. Additions are free; nothing listed may change.

``interface.json`` was written by running this file with that release on the path.
"""

import inspect
import json
from pathlib import Path

import pytest

import daskresample as dr
from daskresample import compat
from daskresample.cli import main

PINNED = Path(__file__).with_name("interface.json")
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters(function):
    """Each parameter's kind and default, by name."""
    found = inspect.signature(function).parameters.values()
    return {p.name: [p.kind.name, None if p.default is p.empty else repr(p.default)] for p in found}


def python_names():
    """Every public name, with its parameters if users call it. Only procedures construct results."""
    found = {}
    for prefix, module in (("", dr), ("compat.", compat)):
        for name in module.__all__:
            value = getattr(module, name)
            is_class = inspect.isclass(value)
            called = callable(value) and not (is_class and issubclass(value, dr.Result | Warning))
            found[prefix + name] = parameters(value) if called else None
            for member in dir(value) if is_class else ():
                own = any(member in vars(base) for base in value.__mro__ if base.__module__.startswith("daskresample"))
                if own and not member.startswith("_") and member != "bind":
                    method = getattr(value, member)
                    found[f"{name}.{member}"] = parameters(method) if inspect.isfunction(method) else None
    return found


def flags():
    """Every command's flags and arguments."""
    found = {}
    for name, command in {"": main, **main.commands}.items():
        for parameter in command.params:
            about = parameter.to_info_dict()
            for flag in parameter.opts:
                found[f"{name} {flag}"] = {
                    **{key: about.get(key) for key in ("is_flag", "multiple", "required")},
                    "default": about["default"] if isinstance(about["default"], str | int) else None,
                    "choices": list(about["type"].get("choices", ())),
                }
    return found


if __name__ == "__main__":
    tables = {"python": python_names(), "flags": flags()}
    lines = {key: ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in t.items()) for key, t in tables.items()}
    PINNED.write_text("{" + ",\n".join(f'"{key}": {{\n{text}\n}}' for key, text in lines.items()) + "}\n")


@pytest.fixture(scope="module")
def released():
    return json.loads(PINNED.read_text())


NOW_INFERRED = {("Metric", "response"), ("Metric", "best")}  # See the changelog.


def test_every_released_call_still_binds_with_the_same_defaults(released):
    current = python_names()
    assert not released["python"].keys() - current.keys()
    for name, old in released["python"].items():
        if old is None:
            continue
        new = current[name]
        positions = [key for key, (kind, _) in old.items() if kind in POSITIONAL]
        assert [key for key, (kind, _) in new.items() if kind in POSITIONAL][: len(positions)] == positions, name
        for key, (kind, default) in old.items():
            if kind != "VAR_KEYWORD":
                assert key in new and new[key][0] in (kind, "POSITIONAL_OR_KEYWORD"), (name, key)
                assert default in (None, new[key][1]) or (name, key) in NOW_INFERRED, (name, key)
        required = {key for key, (kind, default) in new.items() if default is None and not kind.startswith("VAR")}
        assert required <= old.keys(), name


@pytest.mark.parametrize("name", ["loocv", "holdout"])
def test_the_keywords_that_were_passed_on_to_cross_validate_are_still_taken(name, released):
    new = parameters(getattr(dr, name))
    keywords = {key for key, (kind, _) in released["python"]["cross_validate"].items() if kind == "KEYWORD_ONLY"}
    assert any(kind == "VAR_KEYWORD" for kind, _ in new.values()) or keywords - {"cv", "test"} <= new.keys()


def test_every_released_flag_keeps_its_meaning(released):
    current = flags()
    assert not released["flags"].keys() - current.keys()
    for flag, old in released["flags"].items():
        new = current[flag]
        assert all(new[key] == old[key] for key in ("is_flag", "multiple", "default")), flag
        assert old["required"] or not new["required"], flag
        assert not new["choices"] or (old["choices"] and set(old["choices"]) <= set(new["choices"])), flag
    assert all(
        flag in released["flags"] or flag.split(" ")[0] not in _commands(released) for flag in _required(current)
    )


def _commands(released):
    return {flag.split(" ")[0] for flag in released["flags"]}


def _required(flags):
    return [flag for flag, about in flags.items() if about["required"]]
