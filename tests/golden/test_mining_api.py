"""The names that `netappmine.mining` exports, with their arguments."""

import inspect
from annotationlib import Format

from netappmine import mining


def format_signature(function):
    signature = inspect.signature(function, annotation_format=Format.STRING)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in signature.parameters.values()]
    return str(inspect.Signature(parameters))


def describe_export(value):
    if inspect.isclass(value):
        return {
            name: format_signature(member) if inspect.isfunction(member) else "attribute"
            for name, member in sorted(vars(value).items())
            if not name.startswith("_")
        }
    return format_signature(value) if callable(value) else sorted(value)


def test_mining_exports(assert_golden):
    assert_golden("mining_api", {name: describe_export(getattr(mining, name)) for name in sorted(mining.__all__)})
