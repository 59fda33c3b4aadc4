"""The names that `graphstore` exports."""

import annotationlib
import inspect
import re
from functools import cached_property
from pathlib import Path

import graphstore

# Callers only pass these back to the library. Their members are internal.
OPAQUE_CLASSES = {"Profile", "Archive"}


def list_result_annotations(value):
    """Return, as text, the return annotation of a function, or those of a class's fields and methods."""
    if inspect.isfunction(value):
        return [annotationlib.get_annotations(value, format=annotationlib.Format.STRING).get("return", "")]
    fields = annotationlib.get_annotations(value, format=annotationlib.Format.STRING)
    annotations = [text for name, text in fields.items() if not name.startswith("_")]
    for name, member in vars(value).items():
        if isinstance(member, property):
            member = member.fget
        elif isinstance(member, cached_property):
            member = member.func
        member = inspect.unwrap(member)
        if inspect.isfunction(member) and not name.startswith("_"):
            annotations += list_result_annotations(member)
    return annotations


def test_every_exported_name_resolves():
    assert [name for name in graphstore.__all__ if not hasattr(graphstore, name)] == []


def test_result_types_are_exported():
    source = "\n".join(path.read_text() for path in Path(graphstore.__file__).parent.rglob("*.py"))
    project_classes = set(re.findall(r"^class (\w+)", source, re.MULTILINE))
    result_names = set()
    for name in set(graphstore.__all__) - OPAQUE_CLASSES:
        value = getattr(graphstore, name)
        if inspect.isclass(value) or inspect.isfunction(value):
            result_names.update(re.findall(r"\w+", " ".join(list_result_annotations(value))))
    assert {"Answer", "Candidate", "Mcs"} <= result_names
    assert (result_names & project_classes) - set(graphstore.__all__) == set()
