"""The RPC messages between a window and its query worker. A request calls one method of `engine.interface`."""

import inspect
import os
import sys
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

from msgspec import Raw, Struct, msgpack

from netappmine.engine.interface import INTERFACES

WORKER_COMMAND = [sys.executable, "-P", "-m", "netappmine.daemon.query_worker"]
NO_SOURCE_ARGUMENT = "--no-source"


class RpcRequest(Struct):
    method: str
    """The method's attribute path from `EngineApi`, such as `queries.read_profile`."""
    arguments: Raw


class RpcResult(Struct, tag=True):
    result: Raw


class RpcProgress(Struct, tag=True):
    """Any number of these precede a request's `RpcResult` or `RpcError`."""

    label: str
    fraction: float


class RpcError(Struct, tag=True):
    message: str


RpcResponse = RpcResult | RpcProgress | RpcError


class _MethodDecoders(NamedTuple):
    arguments: msgpack.Decoder[tuple[Any, ...]]
    result: msgpack.Decoder[Any]


def build_worker_command(source_paths: Sequence[Path] | None) -> list[str]:
    """Return the worker's argument vector. The paths are hex-encoded, because Qt passes only valid Unicode."""
    if source_paths is None:
        return [*WORKER_COMMAND, NO_SOURCE_ARGUMENT]
    return [*WORKER_COMMAND, *(os.fsencode(path).hex() for path in source_paths)]


def decode_source_paths(hex_arguments: Sequence[str]) -> list[Path] | None:
    """Return the paths that `build_worker_command` encoded."""
    if NO_SOURCE_ARGUMENT in hex_arguments:
        return None
    return [Path(os.fsdecode(bytes.fromhex(argument))) for argument in hex_arguments]


def build_rpc_request(method: Callable[..., object], arguments: Sequence[object]) -> RpcRequest:
    """Encode a call of `method`, which must be a method of one of the `INTERFACES`."""
    api_name = next(name for name, interface in INTERFACES.items() if method in vars(interface).values())
    call = inspect.signature(method).bind(None, *arguments)
    call.apply_defaults()  # the worker decodes a fixed number of arguments
    return RpcRequest(f"{api_name}.{method.__name__}", Raw(msgpack.encode(call.args[1:])))


def decode_arguments(request: RpcRequest) -> tuple[Any, ...]:
    return _build_decoders(request.method).arguments.decode(request.arguments)


def decode_result(request: RpcRequest, response: RpcResult) -> Any:
    return _build_decoders(request.method).result.decode(response.result)


@cache
def _build_decoders(method_path: str) -> _MethodDecoders:
    """Derive the decoders from the type annotations of the interface method."""
    api_name, method_name = method_path.split(".")
    annotations = get_type_hints(vars(INTERFACES[api_name])[method_name])
    result_type = annotations.pop("return")
    arguments_type = tuple.__class_getitem__(tuple(annotations.values()))
    return _MethodDecoders(msgpack.Decoder(arguments_type), msgpack.Decoder(result_type))
