"""Migrations from stored format 1, which held private attribute names."""

from typing import Any


def migrate(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    return state
