"""Turns a config's `backbone` into a setting of a fit."""

from typing import Any


def backbone_setting(method: str, backbone: str) -> dict[str, Any]:
    """Only af-plus has a backbone. A config spells None as "none", as the commands do."""
    if method != "af-plus":
        return {}
    return {"backbone": None if backbone == "none" else backbone}
