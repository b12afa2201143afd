"""The user's settings: one TOML file, in which every key is optional."""

import re
import tomllib
from typing import Annotated, Any, Literal, get_args

import msgspec
import tomli_w

from netappmine.concepts.time_parsing import parse_duration
from netappmine.model.errors import UserError
from netappmine.store.atomic_files import write_private_file
from netappmine.store.paths import get_settings_path

MAX_INTEGER_SETTING = 9_999_999
MAX_ALARM_TIMEOUT_SECONDS = 3600
PositiveInt = Annotated[int, msgspec.Meta(gt=0, le=MAX_INTEGER_SETTING)]
Theme = Literal["system", "light", "dark"]
THEMES: tuple[Theme, ...] = get_args(Theme)


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The field names are public, as the keys of `settings.toml`."""

    interfaces: tuple[str, ...] = ()
    """The interfaces to capture on. Empty for all."""
    cgroup: str = ""
    """The cgroup to monitor. Empty for the whole computer."""
    probe: bool = True
    """Use the eBPF probe, where it can load."""
    keep_days: PositiveInt = 90
    max_megabytes: PositiveInt = 1000
    notifications: bool = True
    learning: str = "5d"
    update_lists: bool = False
    theme: Theme = "system"
    alarm_command: tuple[str, ...] = ()
    """A program and its arguments, which the monitor runs for each alarm. Empty for none."""
    alarm_timeout_seconds: Annotated[int, msgspec.Meta(gt=0, le=MAX_ALARM_TIMEOUT_SECONDS)] = 30
    alarm_journal: bool = False

    @property
    def learning_duration(self) -> int:
        return parse_duration(self.learning)


_TYPE_DESCRIPTIONS = {
    tuple: "a list of names",
    str: "text in quotes",
    bool: "true or false",
    int: f"a whole number above 0 and at most {MAX_INTEGER_SETTING}",
}
"""What a setting must be, in TOML's terms, by the type of its default."""
_KEY_DESCRIPTIONS = {
    "theme": f"one of {', '.join(map(repr, THEMES))}",
    "alarm_command": 'a list of a program and its arguments, such as ["logger", "-t", "alarm"]',
    "alarm_timeout_seconds": f"a whole number above 0 and at most {MAX_ALARM_TIMEOUT_SECONDS}",
}


def load_settings() -> Settings:
    """Return the defaults if the file does not exist. Raise `UserError` if it is unreadable or invalid."""
    path = get_settings_path()
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
    except FileNotFoundError:
        return Settings()
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}") from error
    try:
        settings = msgspec.convert(values, Settings)
    except msgspec.ValidationError as error:
        raise UserError(f"{path}: {_format_validation_error(error, values)}") from error
    try:
        parse_duration(settings.learning)
    except ValueError as error:
        raise UserError(f"{path}: learning: {error}") from error
    return settings


def _format_validation_error(error: msgspec.ValidationError, values: dict[str, Any]) -> str:
    """Describe the invalid key of `values` in the terms of the settings file. msgspec's message uses JSON's terms."""
    keys = Settings.__struct_fields__
    if unknown_keys := [key for key in values if key not in keys]:
        return f"there is no setting {unknown_keys[0]!r}; there are {', '.join(keys)}"
    match = re.search(r"at `\$\.(\w+)", str(error))
    if match is None:
        return str(error)
    key = match[1]
    return f"{key} must be {_KEY_DESCRIPTIONS.get(key) or _TYPE_DESCRIPTIONS[type(getattr(Settings(), key))]}"


def save_settings(settings: Settings) -> None:
    """Write the settings that differ from their defaults."""
    defaults = msgspec.structs.asdict(Settings())
    values = {key: value for key, value in msgspec.structs.asdict(settings).items() if value != defaults[key]}
    write_private_file(get_settings_path(), tomli_w.dumps(values))


class SettingsFile:
    """The settings of a long-running process. If a reload fails, the last valid settings stay in effect."""

    def __init__(self, overrides: dict[str, Any]) -> None:
        """`overrides` replace the file's values, by field name."""
        self._overrides = overrides
        self.current = Settings(**overrides)
        self.error_message = ""
        """Why the last reload failed, or an empty string."""

    def reload(self) -> None:
        try:
            self.current = msgspec.structs.replace(load_settings(), **self._overrides)
            self.error_message = ""
        except UserError as error:
            self.error_message = str(error)


def list_interface_names() -> list[str]:
    """Return the valid values for `Settings.interfaces`."""
    from capture.live.interfaces import NetworkInterfaces  # takes 60 ms; only the preferences dialog needs it

    return NetworkInterfaces().names
