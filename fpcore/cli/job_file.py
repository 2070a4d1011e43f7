"""Runs a job file, whose keys are the commands' own options. It reads once, and writes all its results or none."""

import glob
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import Any, cast

import click

from fpcore.cli.delivery import check_apart, publish
from fpcore.cli.messages import keep_as_given, key_of, voice, worded
from fpcore.cli.options.declare import Command, IdleOption
from fpcore.cli.options.output import Output, Printing
from fpcore.cli.options.source import SourceFlags
from fpcore.cli.options.values import assignments
from fpcore.cli.plan import CommandPlan
from fpcore.cli.reading import STANDARD_INPUT, share_reads
from fpcore.errors import ArgumentError, CheckFailed, FPCoreError, InputError, hide_passwords, suggest
from fpcore.model.checks import Checks
from fpcore.model.report import Report
from fpcore.runtime.atomic import URL_START, FilePath

DEFAULT_KEYS = {"log": "fpcore_runs"}
DEFAULT_CHECKS = Checks(max_drop=0.3, max_churn=0.6)
WHOLE_JOB_KEYS = ("dry_run", "threads")
#: These keys hold a URL or a path, and may name variables.
LOCATION_KEYS = ("source", "into_db")
#: The type of `NAME:TYPE=VALUE` that each of TOML's stands for.
TYPE_NAMES = {str: "text", int: "number", float: "number", date: "date"}
_FILE_URL = re.compile(r"((?:sqlite|duckdb)(?:\+\w+)?:///(?:file:)?+)(?!:memory:|/)(.+)")

#: A table's entries are keys of their own, such as `param.since`, so that a result inherits each by itself.
Keys = dict[str, Any]


def run_job_file(path: FilePath, all_commands: Iterable[Command], *, dry_run: bool, checks: bool) -> list[Report]:
    name = os.path.expanduser(path)
    top, results = _load(name)
    # The log knows a file by its path, which must not depend on where the job is started.
    folder = os.path.realpath(os.path.dirname(name))
    overrides = ({"dry_run": True} if dry_run else {}) | ({} if checks else {"checks": False})
    commands = {str(command.name): command for command in all_commands if Output in command.groups}
    entries = []
    for number, keys in enumerate(results, 1):
        place = f"result {number} of {name}"
        with _naming(place):
            entries.append(_Entry(place, keys, commands, folder))
    with _naming(name):
        _refuse_unknown(top, {key for entry in entries for key in entry.options}, "None of the results has")
    plans = {entry.place: entry.plan(top, overrides) for entry in entries}
    with _naming(name):
        for key in top:
            refusals = [entry.idle.get(key) for entry in entries if _option_key(key) in entry.options]
            if all(refusals):
                raise cast(IdleOption, refusals[0])
        check_apart([plan.delivery for plan in plans.values()])
        share_reads([plan.reader for plan in plans.values() if plan.reader])
    made = {}
    for place, plan in plans.items():
        with _naming(place):
            made[plan.delivery] = plan.result()
    with _naming(name):
        return publish(made, DEFAULT_CHECKS)


def _load(name: str) -> tuple[Keys, list[Keys]]:
    """Return the keys at the top of the file, and those of each result."""
    try:
        with open(name, encoding="utf-8-sig") as file:
            top = tomllib.loads(file.read())
    except OSError as error:
        raise InputError(f"Could not read the job {hide_passwords(name)!r}: {error.strerror}.") from None
    except ValueError as error:
        raise ArgumentError(f"The job {name!r} is not TOML in UTF-8: {error}.") from error
    results = top.pop("result", None)
    if not (results and isinstance(results, list) and all(isinstance(each, dict) for each in results)):
        raise ArgumentError(f"The job {name!r} needs a [[result]] section, with two brackets, for each result.")
    return _flat(top), [_flat(each) for each in results]


def _flat(table: Mapping[str, Any]) -> Keys:
    keys: Keys = {}
    for key, value in table.items():
        entries = {f"{key}.{name}": each for name, each in value.items()} if isinstance(value, dict) else {}
        keys |= entries or {key: value}
    return keys


def _option_key(key: str) -> str:
    return key.partition(".")[0]


def _refuse_unknown(keys: Keys, known: set[str], subject: str) -> None:
    for key in map(_option_key, keys):
        if key not in known:
            raise ArgumentError(f"{subject} the key {key!r}. {suggest(key, sorted(known))}")


@contextmanager
def _naming(place: str) -> Iterator[None]:
    """Let an error in the block say where in the job it arose, and name keys in place of flags."""
    try:
        yield
    except FPCoreError as error:
        keep_as_given([place])
        is_overruled_in_python = isinstance(error, CheckFailed) and voice().is_logged
        error.args = (hide_passwords(f"In {place}: {worded(str(error) if is_overruled_in_python else error)}"),)
        raise


class _Entry:
    """One `[[result]]`. The constructor checks the names of its command and keys."""

    def __init__(self, place: str, keys: Keys, commands: Mapping[str, Command], folder: str) -> None:
        self.place, self.keys, self.folder = place, keys, folder
        name = str(keys.pop("command", ""))
        if not (command := commands.get(name.replace("_", "-"))):
            cause = f"There is no command {name!r} that makes a result." if name else "The key 'command' is missing."
            raise ArgumentError(f"{cause} {suggest(name, commands)}")
        self.command, self.options = command, _options_by_key(command)
        #: The refusal of each key at the top that this result has no use for.
        self.idle: dict[str, IdleOption] = {}
        voice().job_options += [each for each in self.options.values() if each.name != "checks"]
        _refuse_unknown(keys, set(self.options), f"{name} does not have")
        for key in keys.keys() & WHOLE_JOB_KEYS:
            raise ArgumentError(f"The key {key!r} is for the whole job. Put it above the first [[result]].")

    def plan(self, top: Keys, overrides: Keys) -> CommandPlan:
        """Plan the command with its own keys, and with each of the top's that it has a use for."""
        inherited = {key: value for key, value in (DEFAULT_KEYS | top).items() if _option_key(key) in self.options}
        with _naming(self.place):
            while True:
                try:
                    return self._plan_with(inherited | self.keys | overrides)
                except IdleOption as refusal:
                    idle = [key for key in inherited if key not in self.keys and self._may_leave_out(key, refusal)]
                    if not idle:
                        raise
                    self.idle |= dict.fromkeys(idle, refusal)
                    inherited = {key: value for key, value in inherited.items() if key not in idle}

    def _may_leave_out(self, key: str, refusal: IdleOption) -> bool:
        """Tell whether the refusal is of this key. One that chooses the baskets must hold for every result."""
        option_key, _, entry = key.partition(".")
        name = self.options[option_key].name
        if refusal.entry is not None:
            return name == refusal.name and entry.partition(":")[0] == refusal.entry
        return name == refusal.name and name not in _names_in(SourceFlags)

    def _plan_with(self, keys: Keys) -> CommandPlan:
        if all(keys.get(key, False) is False for key in ("into", "output", "plot")):
            raise ArgumentError("It is written nowhere. Give it into, output or plot.")
        flags = []
        positional: dict[click.Parameter, list[str]] = {}
        for key, value in keys.items():
            option = self.options[_option_key(key)]
            if isinstance(option, click.Option) and option.is_flag:
                if "." in key or not isinstance(value, bool):
                    raise ArgumentError(f"The key {_option_key(key)!r} must be true or false.")
                flags += option.opts[:1] if value else option.secondary_opts
            elif isinstance(option, click.Option):
                flags += [word for text in self._texts(key, value) for word in (option.opts[0], text)]
            else:
                positional[option] = self._texts(key, value)
        for option in self.command.params:
            if option.required and not positional.get(option):
                raise ArgumentError(f"The key {key_of(option)!r} is missing.")
        words = [*flags, "--", *(text for option in self.command.params for text in positional.get(option, ()))]
        job = click.get_current_context()
        try:
            context = self.command.make_context(self.command.name, words, parent=job)
        except click.BadParameter as error:
            key = key_of(cast(click.Parameter, error.param))
            raise ArgumentError(f"The key {key!r} is not valid: {error.message}") from None
        job.call_on_close(context.close)
        return cast(CommandPlan, self.command.plan(context.params))

    def _texts(self, key: str, value: Any) -> list[str]:
        """Return the key's value as the command line would give it, with one text for each repeat of the option."""
        key, is_entry, entry = key.partition(".")
        option = self.options[key]
        if value is False or (value == {} and option.callback is assignments):
            return []
        takes_several = (option.multiple or option.nargs != 1) and not is_entry
        values = value if isinstance(value, list) and takes_several else [value]
        is_misplaced_entry = is_entry and option.callback is not assignments
        if not values or is_misplaced_entry or any(isinstance(each, bool | list | dict) for each in values):
            wanted = "a text, a number or a date" + (", or a list of some" if takes_several else "")
            raise ArgumentError(f"The key {key!r} takes {wanted}. To leave it out, give false.")
        texts = [str(each) for each in values]
        if is_entry:
            type_name = None if ":" in entry else TYPE_NAMES.get(type(value))
            texts = [f"{entry}:{type_name}={value}" if type_name else f"{entry}={value}"]
        elif key in LOCATION_KEYS:
            texts = [_located(_expanded(key, text), self.folder) for text in texts]
        elif option.metavar == "FILE" or isinstance(option, click.Argument):
            texts = [_beside(self.folder, text) for text in texts]
        keep_as_given(texts)
        return texts


def _names_in(group: type[SourceFlags | Printing]) -> set[str]:
    return {name for _, name, _ in group.parameters()}


def _options_by_key(command: Command) -> dict[str, click.Parameter]:
    """A job prints only its reports, so it has no keys for printing."""
    left_out = {"help", *_names_in(Printing)}
    params = command.get_params(click.Context(command))
    return {key_of(each): each for each in params if each.name not in left_out}


def _expanded(key: str, text: str) -> str:
    def value_of(match: re.Match[str]) -> str:
        if value := os.environ.get(match[1]):
            return value
        raise ArgumentError(f"The key {key!r} needs the variable {match[1]!r}, which is unset or empty.")

    return re.sub(r"\$\{([^}]*)\}", value_of, text)


def _located(text: str, folder: str) -> str:
    """Return the path, the glob or the database's URL, with any relative path in it taken from the job's folder."""
    if match := _FILE_URL.fullmatch(text):
        return match[1] + os.path.join(folder, match[2])
    path = _beside(folder, text)
    is_glob = glob.escape(text) != text and not os.path.exists(path)
    return _beside(glob.escape(folder), text) if is_glob else path


def _beside(folder: str, path: str) -> str:
    if not path or path == STANDARD_INPUT or URL_START.match(path):
        return path
    return os.path.join(folder, os.path.expanduser(path))
