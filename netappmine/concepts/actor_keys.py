"""The actor key: the identity of an application together with the application that it acts for."""

_SEPARATOR = "\n"


def build_actor_key(app_key: str, behalf_key: str | None) -> str:
    return app_key if behalf_key is None else f"{app_key}{_SEPARATOR}{behalf_key}"


def split_actor_key(actor_key: str) -> list[str]:
    """Return the application keys in `actor_key`."""
    return actor_key.split(_SEPARATOR)
