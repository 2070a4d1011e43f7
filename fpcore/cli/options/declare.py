"""Makes a click command from a function whose parameters are groups of options."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, Protocol, Self, dataclass_transform

import click

from fpcore.cli.options.values import ValueList
from fpcore.errors import ArgumentError

#: It takes the place of `{SOURCE}` in a command's help.
SOURCE_HELP = (
    "SOURCE is one or more files, folders or globs, or - for standard input. With --table or --query it is a "
    "database's URL or file, which may be in $FPCORE_URL."
)

#: The heading of the options that a command's examples use. They come first, and `-h` lists no others.
COMMON = "Common options"
_IS_BRIEF = "fpcore.is_brief"
_FLAG = re.compile(r"(?<= )--?[a-z][a-z-]*")
HELP_FLAGS = ["-h", "--help"]


class IdleOption(ArgumentError):
    """The refusal of an option that would do nothing. A job then leaves out a default that the result cannot use."""

    name: str
    #: The NAME that is refused, if the option takes NAME=VALUE and its other repeats are of use.
    entry: str | None

    @classmethod
    def of(cls, name: str, reason: str, entry: str | None = None) -> Self:
        refusal = cls(f"{name}= {reason}.")
        refusal.name, refusal.entry = name, entry
        return refusal


@dataclass(frozen=True)
class Parameter:
    """One option or argument, as click needs to know it."""

    #: An argument has none.
    flags: tuple[str, ...]
    settings: Mapping[str, Any]


@dataclass(frozen=True)
class Declaration:
    """The parameters behind one field."""

    #: Each parameter, by what its name adds to the field's.
    parameters: Mapping[str, Parameter]
    #: Makes the field's value from theirs.
    combine: Callable[..., Any]


def option(*flags: str, **settings: Any) -> Any:
    """Declare a field as an option, with click's settings. It is None if it is not given."""
    declaration = Declaration({"": Parameter(flags, settings)}, lambda value: None if value == () else value)
    return field(metadata={Declaration: declaration})


def value_list(flag: str, metavar: str, help: str) -> Any:
    """Declare a field as a list, whose values may be given one by one, in a file, or by a query."""
    parameters = {
        "": Parameter((flag,), {"multiple": True, "metavar": metavar, "help": f"{help} Repeatable."}),
        "_file": Parameter((f"{flag}-file",), {"metavar": "FILE", "help": f"As {flag}, from a file."}),
        "_query": Parameter((f"{flag}-query",), {"metavar": "SQL", "help": f"As {flag}, from a query."}),
    }
    return field(metadata={Declaration: Declaration(parameters, ValueList.of)})


def flag(flags: str, help: str) -> Any:
    """Declare a field as an option that takes no value."""
    return option(flags, is_flag=True, default=None, help=help)


def argument(**settings: Any) -> Any:
    """Declare a field as a positional argument."""
    return option(**settings)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(option, value_list, flag, argument))
class Options:
    """A group of options. Each subclass is a dataclass, whose fields are options or further groups."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    #: The heading under which `--help` lists the group.
    heading: ClassVar[str]

    def __init_subclass__(cls, heading: str | None = None) -> None:
        if heading is not None:
            cls.heading = heading
        # Every start would be slower if `dataclass` compiled methods for each group, or made up its docstring.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(init=False, kw_only=True, eq=False, repr=False)(cls)

    def __init__(self, **values: Any) -> None:
        vars(self).update(values)

    @classmethod
    def parameters(cls) -> Iterator[tuple[str, str, Parameter]]:
        """Yield the heading, name and description of each parameter, those of inner groups included."""
        for each in fields(cls):
            if inner := _inner_group(each):
                yield from inner.parameters()
            else:
                for ending, parameter in each.metadata[Declaration].parameters.items():
                    yield cls.heading, each.name + ending, parameter

    @classmethod
    def of(cls, parsed: Mapping[str, Any]) -> Self:
        """Make the group from what click parsed."""
        values = {}
        for each in fields(cls):
            if inner := _inner_group(each):
                values[each.name] = inner.of(parsed)
            else:
                declared: Declaration = each.metadata[Declaration]
                values[each.name] = declared.combine(*(parsed[each.name + ending] for ending in declared.parameters))
        return cls(**values)

    def given(self) -> dict[str, Any]:
        """Return the options that the user gave, as keyword arguments for the library."""
        arguments: dict[str, Any] = {}
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, Options):
                arguments |= value.given()
            elif value is not None:
                arguments[each.name] = value
        return arguments

    def refuse(self, reason: str) -> None:
        """Refuse the first option that the user gave, if any, since it would do nothing."""
        for name in self.given():
            raise IdleOption.of(name, reason)


def _inner_group(declared: Field[Any]) -> type[Options] | None:
    return declared.type if isinstance(declared.type, type) and issubclass(declared.type, Options) else None


class Runnable(Protocol):
    def run(self) -> None: ...


class Command(click.Command):
    """A command whose help is a function's docstring, and whose options are those of its parameters' types.

    A function that makes a result returns its plan, which is then run. Any other does its work itself.
    """

    def __init__(self, function: Callable[..., Runnable | None]) -> None:
        groups: list[type[Options]] = [each.annotation for each in inspect.signature(function).parameters.values()]
        help = inspect.cleandoc(function.__doc__ or "").replace("{SOURCE}", SOURCE_HELP)
        super().__init__(function.__name__.replace("_", "-"), help=help, callback=self.run)
        self.function, self.groups = function, groups

    def run(self, **parsed: Any) -> None:
        if plan := self.plan(parsed):
            plan.run()

    def plan(self, parsed: Mapping[str, Any]) -> Runnable | None:
        return self.function(*(group.of(parsed) for group in self.groups))

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        """Make the options on first use, since making those of every command would slow each start."""
        if not self.params:
            self.params = [
                (click.Option if each.flags else click.Argument)([*each.flags, name], **each.settings)
                for group in self.groups
                for _, name, each in group.parameters()
            ]
        return super().get_params(ctx)

    def get_help_option_names(self, ctx: click.Context) -> list[str]:
        """Click keeps the help option that it made first, which may be for a context that has no parent."""
        return HELP_FLAGS

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        by_flag = {flag: each for each in options for flag in each.opts}
        # The help of a list's -query form refers to its plain one, so that is listed too.
        in_examples = _FLAG.findall((self.help or "").partition("Example")[2].partition("\n\n")[0])
        common = [by_flag[each] for flag in in_examples for each in (flag.removesuffix("-query"), flag)]
        sections = {COMMON: list(dict.fromkeys(common))} if common else {}
        if not (common and ctx.meta.get(_IS_BRIEF)):
            for heading, _, each in (each for group in self.groups for each in group.parameters()):
                if each.flags and (option := by_flag[each.flags[0].partition("/")[0]]) not in common:
                    sections.setdefault(heading, []).append(option)
        for heading, listed in sections.items():
            with formatter.section(heading):
                formatter.write_dl([record for each in listed if (record := each.get_help_record(ctx))])
        if common:
            formatter.write_paragraph()
            formatter.write_text("-h lists the common options, and --help all of them.")

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second value for an option, where click would keep only the last."""
        ctx.meta[_IS_BRIEF] = "-h" in args
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for param in in_order:
            if isinstance(param, click.Option) and in_order.count(param) > 1 and not _may_repeat(param):
                names = " or ".join([param.opts[0], *param.secondary_opts])
                raise click.UsageError(f"{names} can be given only once.", ctx)
        return super().parse_args(ctx, args)


def _may_repeat(option: click.Option) -> bool:
    return option.multiple or (option.is_flag and not option.secondary_opts)
