"""What the command says on standard error, and the exit code that each failure gets."""

import errno
import os
import re
import shlex
import sys
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NoReturn, cast

import click

from fpcore.columnar.printable import printable
from fpcore.errors import (
    ArgumentError,
    CheckFailed,
    FPCoreError,
    Hinted,
    InputError,
    MissingExtra,
    TargetError,
    TooManyResults,
    TransientError,
    hide_passwords,
)
from fpcore.runtime.termination import Terminated

EXIT_CODES: dict[type[BaseException], int] = {
    ArgumentError: 2,
    MissingExtra: 2,
    click.UsageError: 2,
    InputError: 3,
    CheckFailed: 6,
    TargetError: 4,
    OSError: 4,  # The readers report their own, so this one came from writing to standard output.
    TooManyResults: 5,
    MemoryError: 5,
    TransientError: 75,
    Terminated: 143,
    KeyboardInterrupt: 130,
}
UNEXPECTED_EXIT_CODE = 1
_ON_WINDOWS = sys.platform == "win32"

_QUOTED = r"""(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")"""
#: Matches `name=`, `name=True` or `name=['a', 'b']` as a word of its own, and so not in a path such as `item=5/x.csv`.
_ARGUMENT = (
    r"(?<![^\s(])(?P<name>[a-z_]+)="
    rf"(?P<value>True|False|\d[\d,]*(?:\.\d+)?(?<!,)|{_QUOTED}|\[(?:{_QUOTED}(?:, )?)+\]|)"
    r"(?=[.,;:)]*(?:\s|$))"
    r"(?P<comma>(?<!=),(?= [a-z_]+=[^\s,.]))?"  # On a command line, no comma comes between two whole options.
)


@dataclass
class Voice:
    """How messages are put while one command or job runs."""

    #: The user's words and the parts of their paths, which a message shows without quotes.
    own_words: set[str] = field(default_factory=set)
    #: The options that messages call by their keys in a job file.
    job_options: list[click.Parameter] = field(default_factory=list)
    #: Whether a program runs the job, so that what would be said goes to the `fpcore` logger.
    is_logged: bool = False


def voice() -> Voice:
    return click.get_current_context().ensure_object(Voice)


def say(message: str) -> None:
    """Print a message on standard error. It shows no password, and holds nothing that could steer a terminal."""
    text = "\n".join(map(printable, hide_passwords(message).split("\n")))
    if voice().is_logged:
        import logging

        logging.getLogger(__name__).info("%s", text)
    else:
        click.echo(text, err=True)


def shows_progress() -> bool:
    return sys.stderr.isatty() and not voice().is_logged


def keep_as_given(texts: Iterable[str]) -> None:
    """Note the user's own words and paths, so that none is taken for an argument or a flag."""
    voice().own_words.update(part for text in texts for part in re.split(r"[/\\]", text) if re.search("=|--", part))


def worded(message: object) -> str:
    """Return the library's message, error or warning in the words of the command or the job that is running."""
    if isinstance(message, Exception) and message.args and isinstance(message.args[0], Hinted):
        message = message.args[0].for_command
    ctx, own_words = click.get_current_context().find_root(), voice().own_words
    command = cast(Program, ctx.command).commands.get(ctx.invoked_subcommand or "", ctx.command)
    return in_flags(_in_keys(str(message), voice().job_options, own_words), command, own_words)


def key_of(option: click.Parameter) -> str:
    """Return what a job file calls the option or the argument."""
    flags = (flag.removeprefix("--").replace("-", "_") for flag in option.opts if flag.startswith("--"))
    return next(flags, "source" if option.name == "sources" else str(option.name))


def _in_keys(message: str, options: Iterable[click.Parameter], own_words: Iterable[str]) -> str:
    """Spell `allow_empty=True` as `allow_empty = true`, and `--min-count` as `min_count`."""
    keys = {name: key_of(option) for option in options for name in (option.name, *option.opts)}

    def spell(match: re.Match[str]) -> str:
        key, value = keys.get(match["name"] or match["flag"] or ""), match["value"]
        if key is None:
            return match[0]
        if not value:
            return key
        return f"{key} = {value.lower() if value in ('True', 'False') else value}{match['comma'] or ''}"

    return _outside_users_text(rf"{_ARGUMENT}|(?<![^\s(])(?P<flag>--[a-z-]+|-[a-z])\b", spell, message, own_words)


def _outside_users_text(
    pattern: str, spell: Callable[[re.Match[str]], str], message: str, own_words: Iterable[str]
) -> str:
    """Call `spell` on each match. Quoted text and the user's own words match too, but fill none of its groups."""
    kept = [re.escape(words) for words in sorted(own_words, key=len, reverse=True) if words in message]
    return re.sub("|".join([*kept, rf"(?<!\w){_QUOTED}(?!\w)", pattern]), spell, message)


def in_flags(message: str, command: click.Command, own_words: Iterable[str]) -> str:
    """Spell the library's `min_count=` as `--min-count`. Quoted text and the user's own words stay as they are."""
    options = {
        option.name: option for option in command.get_params(click.Context(command)) if isinstance(option, click.Option)
    }

    def spell(match: re.Match[str]) -> str:
        option, value = options.get(match["name"]), match["value"]
        if option is None:
            return match[0]
        flag = option.opts[0]
        if option.is_flag:
            return option.secondary_opts[0] if value == "False" and option.secondary_opts else flag
        values = re.findall(_QUOTED, value) if value.startswith("[") else [value]
        return " ".join(f"{flag} {_for_shell(each)}".rstrip() for each in values)

    return _outside_users_text(_ARGUMENT, spell, message, own_words)


def _for_shell(value: str) -> str:
    """Python escapes a quote or a backslash within quotes, and a shell does not."""
    text, n_escapes = re.subn(r"\\([\\'])", r"\1", value[1:-1])
    return shell_word(text) if n_escapes or (_ON_WINDOWS and value.startswith("'")) else value


def shell_word(text: str) -> str:
    """Quote the text so that the user's shell hands it on as one argument. cmd.exe knows only double quotes."""
    if not _ON_WINDOWS:
        return shlex.quote(text)
    # Within them a quote is doubled, and so is a backslash that comes before one.
    return '"{}"'.format(re.sub(r'\\+(?="|$)|"', lambda match: 2 * match[0], text))


class Program(click.Group):
    """Runs a command, so that every failure ends in one message and its exit code."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        keep_as_given(re.sub(r"^(--[\w-]+=|-\w)", "", each) for each in args)  # A value may be joined to its flag.
        with self._reporting(ctx):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
            say(f"Warning: {worded(message)}")

        with self._reporting(ctx), warnings.catch_warnings(action="default", category=UserWarning):
            warnings.showwarning = show_warning
            super().invoke(ctx)
            sys.stdout.flush()

    @contextmanager
    def _reporting(self, ctx: click.Context) -> Iterator[None]:
        try:
            yield
        except (click.exceptions.Exit, click.exceptions.NoArgsIsHelpError):
            raise
        except (Exception, KeyboardInterrupt) as error:
            if _is_closed_pipe(error):
                _discard_output()
                ctx.exit()
            self._fail(ctx, error)

    def _fail(self, ctx: click.Context, error: BaseException) -> NoReturn:
        if os.environ.get("FPCORE_DEBUG"):
            say("".join(traceback.format_exception(error)))
        say(self._describe(ctx, error))
        if isinstance(error, OSError):
            _discard_output()
        ctx.exit(next((code for kind, code in EXIT_CODES.items() if isinstance(error, kind)), UNEXPECTED_EXIT_CODE))

    def _describe(self, ctx: click.Context, error: BaseException) -> str:
        match error:
            case FPCoreError():
                return f"Error: {worded(error)}"
            case click.UsageError():
                return f"Error: {error.format_message()} See '{(error.ctx or ctx).command_path} --help'."
            case MemoryError():
                return "Error: Out of memory. Raise the threshold, or read fewer rows."
            case OSError():
                return f"Error: Could not write the output: {error}."
            case Terminated():
                return "Terminated."
            case KeyboardInterrupt():
                return "Interrupted."
        return (
            f"Error: fpcore failed with {type(error).__name__}: {error}\n"
            "This is a fault in fpcore. Please report it, with what the command prints under FPCORE_DEBUG=1."
        )


def _is_closed_pipe(error: BaseException) -> bool:
    """Tell whether the reader has had enough, as under `| head`. Windows reports that as an invalid argument."""
    is_invalid_write = isinstance(error, OSError) and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or (_ON_WINDOWS and is_invalid_write)


def _discard_output() -> None:
    """Point standard output at nothing, so that Python's last flush does not fail again."""
    if sys.__stdout__ is not None and sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.__stdout__.fileno())
