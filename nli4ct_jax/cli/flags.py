"""Each command's flags, made from the fields of its dataclasses. No other module knows of absl."""

import dataclasses
import pathlib
import textwrap
import types
import typing
from collections.abc import Sequence
from typing import Any, Literal

from absl import flags

from nli4ct_jax.core import files
from nli4ct_jax.core.errors import UserError

_MAX_NESTING = 16
_DEFINE = {
    str: flags.DEFINE_string,
    int: flags.DEFINE_integer,
    float: flags.DEFINE_float,
    bool: flags.DEFINE_boolean,
    tuple: flags.DEFINE_list,
}


def flag(text: str, default: Any = dataclasses.MISSING) -> Any:
    """A field that is a flag; without a default it is required."""
    return dataclasses.field(default=default, metadata={"help": text})


def parse(command: str, groups: Sequence[type], arguments: Sequence[str]) -> dict[str, Any]:
    """The values of the flags that were given, on the command line or in a --flagfile."""
    values = flags.FlagValues()
    for field in _fields(groups):
        kind = _kind(field)
        if typing.get_origin(kind) is Literal:
            flags.DEFINE_enum(field.name, None, typing.get_args(kind), field.metadata["help"], values)
        else:
            _DEFINE[typing.get_origin(kind) or kind](field.name, None, field.metadata["help"], flag_values=values)
    cure = f"See `nli4ct {command} --help`."
    try:
        _, *stray = values([command, *expand(arguments)])
    except flags.Error as error:
        raise UserError(f"{str(error).removeprefix('ERROR:: ').rstrip('. ')}. {cure}") from error
    if stray:
        raise UserError(f"{stray[0]!r} is not a flag; write flags as --name=value. {cure}")
    given = {name: values[name].value for name in values if values[name].present}
    for field in _fields(groups):
        if given.get(field.name) in ("", []):
            raise UserError(f"--{field.name} is empty. {field.metadata['help']}")
        if field.default is dataclasses.MISSING and field.name not in given:
            raise UserError(f"{command} needs --{field.name}. {field.metadata['help']}")
    return {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}


def expand(arguments: Sequence[str], folder: pathlib.Path = pathlib.Path(), depth: int = 0) -> list[str]:
    """Puts each --flagfile's lines in its place. One that names another does so from its own folder."""
    expanded, rest = [], iter(arguments)
    for argument in rest:
        name, _, value = argument.partition("=")
        if name not in ("--flagfile", "-flagfile"):
            expanded.append(argument)
            continue
        path = folder / pathlib.Path(value or next(rest, "")).expanduser()
        if depth > _MAX_NESTING:
            raise UserError(f"{path} includes itself. Remove that --flagfile line.")
        lines = map(str.strip, files.read_text(path).splitlines())
        expanded += expand([line for line in lines if line and not line.startswith("#")], path.parent, depth + 1)
    return expanded


def build(group: type, given: dict[str, Any]) -> Any:
    return group(**{field.name: given[field.name] for field in _fields([group]) if field.name in given})


def describe(groups: Sequence[type]) -> str:
    entries = [(_usage(field), field.metadata["help"] + _default(field)) for field in _fields(groups)]
    entries.append(("--flagfile=FILE", "Read flags from a file, one to a line. Later flags win."))
    indent = " " * 6
    return "\n".join(
        f"  {usage}\n{textwrap.fill(text, 100, initial_indent=indent, subsequent_indent=indent)}"
        for usage, text in entries
    )


def _fields(groups: Sequence[type]) -> list[dataclasses.Field]:
    return [field for group in groups for field in dataclasses.fields(group)]


def _kind(field: dataclasses.Field) -> Any:
    """The field's type, without `| None`."""
    return (
        typing.get_args(field.type)[0]
        if typing.get_origin(field.type) in (types.UnionType, typing.Union)
        else field.type
    )


def _usage(field: dataclasses.Field) -> str:
    kind = _kind(field)
    if kind is bool:
        return f"--[no]{field.name}"
    if typing.get_origin(kind) is Literal:
        return f"--{field.name}={'|'.join(typing.get_args(kind))}"
    return f"--{field.name}={ {int: 'N', float: 'X', str: 'NAME'}.get(kind, 'A,B') }"


def _default(field: dataclasses.Field) -> str:
    if field.default is dataclasses.MISSING:
        return " Required."
    return "" if field.default is None else f" Default: {str(field.default).lower()}."
