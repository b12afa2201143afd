"""The encoded form of stored documents and of messages. No Python identifier appears unless it is encoded."""

from importlib import import_module

import msgspec
from msgspec import inspect

from netappmine.detection.baseline import AppBaseline, HostBaseline
from netappmine.model.findings import Finding
from netappmine.model.lists import ListInfo
from netappmine.model.runs import RunNode, RunTree
from netappmine.store.documents import get_field_types

MESSAGE_MODULES = {
    "monitor": "netappmine.daemon.ipc.monitor_protocol",
    "tray": "ui.messages",
    "helper": "capture.live.messages",
    "enforcer": "capture.live.enforcer.messages",
    "run": "capture.live.run.messages",
}


def describe_type(info):
    """Return a struct as a dictionary by encoded field name, and a positional type as a list."""
    match info:
        case inspect.StructType(cls=cls) if cls is RunNode:  # its children have its own type
            return {
                field.encode_name: "list[node]" if field.name == "children" else describe_type(field.type)
                for field in info.fields
            }
        case inspect.StructType():
            tag = {} if info.tag is None else {info.tag_field: f"= {info.tag}"}
            fields = tag | {field.encode_name: describe_type(field.type) for field in info.fields}
            return describe_positional(fields.values()) if info.array_like else fields
        case inspect.DataclassType():
            return {field.encode_name: describe_type(field.type) for field in info.fields}
        case inspect.CustomType():
            return describe_positional(f"{name}: {cls.__name__}" for name, cls in get_field_types(info.cls).items())
        case inspect.NamedTupleType():
            return describe_positional(describe_type(field.type) for field in info.fields)
        case inspect.TupleType():
            return describe_positional(map(describe_type, info.item_types))
        case inspect.UnionType():
            return describe_positional(map(describe_type, info.types), "union")
        case inspect.CollectionType():
            return describe_positional([describe_type(info.item_type)], "list")
        case inspect.DictType():
            return describe_positional(map(describe_type, (info.key_type, info.value_type)), "map")
        case inspect.LiteralType():
            return "|".join(sorted(map(repr, info.values)))
    return type(info).__name__.removesuffix("Type").lower()


def describe_positional(descriptions, label="tuple"):
    descriptions = list(descriptions)
    if all(isinstance(description, str) for description in descriptions):
        return f"{label}[{', '.join(descriptions)}]"
    return [label, *descriptions]


def describe_messages(module_name):
    message_types = [
        value
        for value in vars(import_module(module_name)).values()
        if isinstance(value, type) and issubclass(value, msgspec.Struct) and value.__struct_config__.tag
    ]
    by_tag = {cls.__struct_config__.tag: describe_type(inspect.type_info(cls)) for cls in message_types}
    return dict(sorted(by_tag.items()))


def test_stored_documents(assert_golden):
    types = {"finding": Finding, "app baseline": AppBaseline, "host baseline": HostBaseline, "list": ListInfo}
    descriptions = {name: describe_type(inspect.type_info(cls)) for name, cls in types.items()}
    assert descriptions["app baseline"]["findings"] == ["map", "str", descriptions["finding"]]
    descriptions["app baseline"]["findings"] = "map[str, finding]"
    assert_golden("stored_documents", descriptions | {"run tree": describe_type(inspect.type_info(RunTree))})


def test_messages(assert_golden):
    assert_golden("messages", {name: describe_messages(module) for name, module in MESSAGE_MODULES.items()})
